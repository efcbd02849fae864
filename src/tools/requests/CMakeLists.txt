# What polyrope-vlm and polyrope-server share: their flags, and requests in OpenAI's form.
add_library(polyrope_requests STATIC EXCLUDE_FROM_ALL)
polyrope_defaults(polyrope_requests)
polyrope_folders(polyrope_requests .)
polyrope_build_lightly(polyrope_requests)
target_link_libraries(polyrope_requests PUBLIC polyrope_tools polyrope::vlm)
