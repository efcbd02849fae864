polyrope_needs(vlm CURL 7.85 DEBIAN "libcurl4-openssl-dev | libcurl4-gnutls-dev" ca-certificates)
polyrope_needs(vlm OpenSSL COMPONENTS Crypto DEBIAN libssl-dev)

polyrope_folders(polyrope_vlm .)
target_link_libraries(polyrope_vlm PRIVATE CURL::libcurl OpenSSL::Crypto)
