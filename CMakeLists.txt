cmake_minimum_required(VERSION 3.21)
project(drover VERSION 0.1.0 DESCRIPTION "Moves and backs up Hadoop data, and verifies every byte" LANGUAGES C)

option(DROVER_TESTS "Build the test programs" OFF)
option(DROVER_FUZZERS "Build the libFuzzer targets (needs Clang)" OFF)
option(DROVER_WERROR "Treat warnings as errors" OFF)
set(DROVER_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes $<$<BOOL:${DROVER_WERROR}>:-Werror>)
add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 DROVER_VERSION="${PROJECT_VERSION}")
if(DROVER_SANITIZE)
  add_compile_options(-fsanitize=${DROVER_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${DROVER_SANITIZE})
  if(DROVER_SANITIZE STREQUAL "thread")
    add_compile_definitions(DRV_THREAD_SANITIZER)
  endif()
endif()
if(DROVER_FUZZERS)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

include(GNUInstallDirs)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET
  glib-2.0>=2.70 libprotobuf-c libcurl>=7.85 openssl>=3 libisal expat jansson sqlite3 libpcre2-8)
find_program(PROTOC_C protoc-c REQUIRED)

set(GENERATED ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${GENERATED})
file(GLOB_RECURSE PROTOS CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src src/*.proto)
foreach(proto ${PROTOS})
  string(REPLACE ".proto" ".pb-c" stem ${GENERATED}/${proto})
  add_custom_command(OUTPUT ${stem}.c ${stem}.h DEPENDS src/${proto}
    COMMAND ${PROTOC_C} --proto_path=${PROJECT_SOURCE_DIR}/src --c_out=${GENERATED} ${proto})
  list(APPEND MESSAGE_SOURCES ${stem}.c ${stem}.h)
endforeach()

file(GLOB_RECURSE CORE_SOURCES CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} src/*.c)
list(FILTER CORE_SOURCES EXCLUDE REGEX "^src/cli/")
add_library(drover_core STATIC ${CORE_SOURCES} ${MESSAGE_SOURCES})
# The program and libdrover share these objects. No symbol can be replaced from outside, so calls stay direct.
set_target_properties(drover_core PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_options(drover_core PRIVATE -fno-semantic-interposition)
file(RELATIVE_PATH LIBRARY_TO_PROGRAMS ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_BINDIR})
set_source_files_properties(src/base/self.c PROPERTIES COMPILE_DEFINITIONS DROVER_LIBRARY_TO_PROGRAMS="${LIBRARY_TO_PROGRAMS}")
target_include_directories(drover_core PUBLIC include src)
target_include_directories(drover_core SYSTEM PUBLIC ${GENERATED})
target_link_libraries(drover_core PUBLIC PkgConfig::LIBRARIES Threads::Threads)

file(GLOB CLI_SOURCES CONFIGURE_DEPENDS src/cli/*.c)
add_executable(drover ${CLI_SOURCES})
target_link_libraries(drover PRIVATE drover_core)

# A component with libraries or programs of its own brings them in a file beside its source.
file(GLOB COMPONENTS CONFIGURE_DEPENDS src/*/*.cmake)
foreach(component ${COMPONENTS})
  include(${component})
endforeach()

include(packaging/install.cmake)

add_subdirectory(bench)
if(DROVER_TESTS OR DROVER_FUZZERS)
  add_subdirectory(tests)
endif()
