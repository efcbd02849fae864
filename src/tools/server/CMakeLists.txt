# HttpServer overrides how cpp-httplib serves a connection, and that part of its interface differs between releases.
find_package(PkgConfig REQUIRED)
pkg_check_modules(server_httplib QUIET IMPORTED_TARGET cpp-httplib>=0.11.4)
if(NOT server_httplib_FOUND OR server_httplib_VERSION VERSION_GREATER_EQUAL 0.12)
  message(WARNING "polyrope-server is left out: it needs cpp-httplib 0.11. On Debian 12, install: libcpp-httplib-dev")
  return()
endif()

polyrope_program(polyrope-server)
polyrope_folders(polyrope-server .)
target_link_libraries(polyrope-server PRIVATE polyrope_requests PkgConfig::server_httplib OpenSSL::Crypto)
polyrope_install_program(polyrope-server)
