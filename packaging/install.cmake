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

# Debian has no Apache ORC, so the helper takes the libraries of ORC's own prefix along, into a folder of its own.
if(TARGET drover-orc)
  set(ORC_HOME ${CMAKE_INSTALL_LIBDIR}/drover/orc)
  set(ORC_OWN "^$")
  if(NOT ORC_FOLDER IN_LIST CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES)
    string(REGEX REPLACE "[][.+*?^$()|]" "." ORC_OWN ${ORC_FOLDER})
  endif()
  set_target_properties(drover-orc PROPERTIES INSTALL_RPATH $ORIGIN)
  install(TARGETS drover-orc RUNTIME_DEPENDENCIES POST_INCLUDE_REGEXES ${ORC_OWN} POST_EXCLUDE_REGEXES .
    RUNTIME DESTINATION ${ORC_HOME} LIBRARY DESTINATION ${ORC_HOME})
  file(RELATIVE_PATH ORC_LINK ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/drover/orc/drover-orc)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/links)
  file(CREATE_LINK ${ORC_LINK} ${PROJECT_BINARY_DIR}/links/drover-orc SYMBOLIC)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/links/ TYPE BIN)
endif()
