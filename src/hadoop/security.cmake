pkg_check_modules(SECURITY REQUIRED IMPORTED_TARGET krb5-gssapi krb5 libsasl2)
target_link_libraries(drover_core PUBLIC PkgConfig::SECURITY)
