# Built only when a benchmark asks for them.
add_executable(bench-relay EXCLUDE_FROM_ALL relay.c)
add_executable(bench-unchecked-copy EXCLUDE_FROM_ALL unchecked_copy.c)
target_link_libraries(bench-unchecked-copy PRIVATE drover_core)
target_link_options(bench-unchecked-copy PRIVATE -Wl,--wrap=drv_crc_check_chunks,--wrap=drv_crc32c_add_chunks)
