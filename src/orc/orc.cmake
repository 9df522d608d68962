# The helper of orcfiledump is built only where Apache ORC is found; scripts/install-orc puts it in the lab's folder.
set(ORC_HINTS $ENV{DROVER_LAB_HOME}/orc $ENV{HOME}/.cache/drover-lab/orc)
find_path(ORC_INCLUDE orc/OrcFile.hh HINTS ${ORC_HINTS} PATH_SUFFIXES include)
find_library(ORC_LIBRARY orc HINTS ${ORC_HINTS} PATH_SUFFIXES lib)
if(ORC_INCLUDE AND ORC_LIBRARY)
  enable_language(CXX)
  file(GLOB ORC_SOURCES CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/helper/*.cc)
  add_executable(drover-orc ${ORC_SOURCES})
  # The library is not instrumented, and the project's options are C's.
  set_target_properties(drover-orc PROPERTIES CXX_STANDARD 17 LINK_OPTIONS ""
    COMPILE_OPTIONS "-Wall;-Wextra;-Wshadow;-g0;$<$<BOOL:${DROVER_WERROR}>:-Werror>")
  target_include_directories(drover-orc PRIVATE src)
  target_include_directories(drover-orc SYSTEM PRIVATE ${ORC_INCLUDE})
  target_link_libraries(drover-orc PRIVATE ${ORC_LIBRARY})
  # ORC may need a newer C++ runtime than the compiler's, and then brings it along.
  get_filename_component(ORC_FOLDER ${ORC_LIBRARY} DIRECTORY)
  target_link_directories(drover-orc PRIVATE ${ORC_FOLDER})
endif()
