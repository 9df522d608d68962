# Debian's package has no pkg-config file.
find_library(ZOOKEEPER zookeeper_mt REQUIRED)
target_link_libraries(drover_core PUBLIC ${ZOOKEEPER})
