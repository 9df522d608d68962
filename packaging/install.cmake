# libdrover, the man pages and completion, and what `cmake --install` puts where. An installed tree can be moved.
set(REFERENCE ${PROJECT_BINARY_DIR}/reference)
file(GLOB REFERENCE_SOURCES CONFIGURE_DEPENDS src/cli/reference/*.c)
add_executable(drover-reference ${REFERENCE_SOURCES})
target_link_libraries(drover-reference PRIVATE drover_core)
add_executable(drover-portable src/cli/portable/main.c)
target_link_libraries(drover-portable PRIVATE drover_core)
if(DROVER_SANITIZE) # such a build is for the tests and the linter alone
  set_target_properties(drover-reference drover-portable PROPERTIES EXCLUDE_FROM_ALL ON)
  return()
endif()
add_custom_command(TARGET drover-reference POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${REFERENCE}
  COMMAND drover-reference ${REFERENCE})

add_library(drover_shared SHARED $<TARGET_OBJECTS:drover_core>)
target_link_libraries(drover_shared PRIVATE drover_core)
target_include_directories(drover_shared INTERFACE include)
# The soname changes only when a program built against an earlier drover.h would break.
set_target_properties(drover_shared PROPERTIES OUTPUT_NAME drover VERSION ${PROJECT_VERSION} SOVERSION 0
  LINK_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/libdrover.map)
# It stays loaded, since GLib keeps pointers to the functions of its error domain.
target_link_options(drover_shared PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/libdrover.map LINKER:--no-undefined LINKER:-z,nodelete)
file(RELATIVE_PATH PKGCONFIG_TO_PREFIX ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
configure_file(${CMAKE_CURRENT_LIST_DIR}/drover.pc.in drover.pc @ONLY)

install(TARGETS drover drover_shared)
install(FILES include/drover.h TYPE INCLUDE)
install(FILES ${PROJECT_BINARY_DIR}/drover.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(DIRECTORY ${REFERENCE}/man1 TYPE MAN)
install(FILES ${REFERENCE}/drover.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME drover)
install(FILES ${REFERENCE}/_drover DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
install(FILES README.md CONTRIBUTING.md LICENSE TYPE DOC)
install(DIRECTORY docs examples TYPE DOC USE_SOURCE_PERMISSIONS)

# Debian has neither library, so a helper takes those of its library's own prefix along, into a folder of its own.
function(install_helper kind library_folder)
  set(home ${CMAKE_INSTALL_LIBDIR}/drover/${kind})
  set(own "^$")
  if(NOT library_folder IN_LIST CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES)
    string(REGEX REPLACE "[][.+*?^$()|]" "." own ${library_folder})
  endif()
  set_target_properties(drover-${kind} PROPERTIES INSTALL_RPATH $ORIGIN)
  install(TARGETS drover-${kind} RUNTIME_DEPENDENCIES POST_INCLUDE_REGEXES ${own} POST_EXCLUDE_REGEXES .
    RUNTIME DESTINATION ${home} ${ARGN} LIBRARY DESTINATION ${home} ${ARGN})
  file(RELATIVE_PATH link ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/drover/${kind}/drover-${kind})
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/links/${kind})
  file(CREATE_LINK ${link} ${PROJECT_BINARY_DIR}/links/${kind}/drover-${kind} SYMBOLIC)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/links/${kind}/ TYPE BIN ${ARGN})
endfunction()

if(TARGET drover-orc)
  install_helper(orc ${ORC_FOLDER})
endif()
# Arrow brings the clouds' SDKs, which are several times the size of all the rest. So it is installed only on request.
if(TARGET drover-parquet)
  install_helper(parquet ${PARQUET_FOLDER} COMPONENT parquet EXCLUDE_FROM_ALL)
endif()
