# Each helper is built only where its library is found; scripts/install-orc puts both in the lab's folder.
function(add_helper name folder standard include library)
  file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/${folder}/*.cc ${CMAKE_CURRENT_LIST_DIR}/common/*.cc)
  add_executable(${name} ${sources})
  # The library is not instrumented, and the project's options are C's.
  set_target_properties(${name} PROPERTIES CXX_STANDARD ${standard} LINK_OPTIONS ""
    COMPILE_OPTIONS "-Wall;-Wextra;-Wshadow;-g0;$<$<BOOL:${DROVER_WERROR}>:-Werror>")
  target_include_directories(${name} PRIVATE src)
  target_include_directories(${name} SYSTEM PRIVATE ${include})
  target_link_libraries(${name} PRIVATE ${library} ${ARGN})
  # The library may need a newer C++ runtime than the compiler's, and then brings it along.
  get_filename_component(library_folder ${library} DIRECTORY)
  target_link_directories(${name} PRIVATE ${library_folder})
endfunction()

set(ORC_HINTS $ENV{DROVER_LAB_HOME}/orc $ENV{HOME}/.cache/drover-lab/orc)
find_path(ORC_INCLUDE orc/OrcFile.hh HINTS ${ORC_HINTS} PATH_SUFFIXES include)
find_library(ORC_LIBRARY orc HINTS ${ORC_HINTS} PATH_SUFFIXES lib)
if(ORC_INCLUDE AND ORC_LIBRARY)
  enable_language(CXX)
  add_helper(drover-orc helper 17 ${ORC_INCLUDE} ${ORC_LIBRARY})
  get_filename_component(ORC_FOLDER ${ORC_LIBRARY} DIRECTORY)
endif()

set(PARQUET_HINTS $ENV{DROVER_LAB_HOME}/parquet $ENV{HOME}/.cache/drover-lab/parquet)
find_path(PARQUET_INCLUDE parquet/file_reader.h HINTS ${PARQUET_HINTS} PATH_SUFFIXES include)
find_library(PARQUET_LIBRARY parquet HINTS ${PARQUET_HINTS} PATH_SUFFIXES lib)
find_library(ARROW_LIBRARY arrow HINTS ${PARQUET_HINTS} PATH_SUFFIXES lib)
if(PARQUET_INCLUDE AND PARQUET_LIBRARY AND ARROW_LIBRARY)
  enable_language(CXX)
  add_helper(drover-parquet parquet 20 ${PARQUET_INCLUDE} ${PARQUET_LIBRARY} ${ARROW_LIBRARY})
  # The work is all in the library, whose headers take long to optimise.
  target_compile_options(drover-parquet PRIVATE -O0)
  get_filename_component(PARQUET_FOLDER ${PARQUET_LIBRARY} DIRECTORY)
endif()
