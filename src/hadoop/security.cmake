# CMake's imported target spells an -isystem differently once its result is cached, which would compile everything again.
pkg_check_modules(SECURITY REQUIRED krb5-gssapi krb5)
list(JOIN SECURITY_CFLAGS " " SECURITY_OPTIONS)
target_compile_options(drover_core PUBLIC "SHELL:${SECURITY_OPTIONS}")
target_link_libraries(drover_core PUBLIC ${SECURITY_LINK_LIBRARIES})
