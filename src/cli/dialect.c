#include "cli/dialect.h"

#include "drover.h"

static int own_exit_code(int status, G_GNUC_UNUSED const char *stopped_by)
{
    return status;
}

static int distcp_exit_code(int status, const char *stopped_by)
{
    if (status == DROVER_DONE)
        return 0;
    return status == DROVER_USAGE || g_strcmp0(stopped_by, "no-source") == 0 ||
                   g_strcmp0(stopped_by, "destination-is-a-file") == 0
               ? 255
               : 25;
}

static const DrvDialect own = {
    .unsupported = (const char *const[]){NULL},
    .exit_code = own_exit_code,
    .exit_codes = "0 done, 1 failed, 2 usage, 3 differences found",
};

static const DrvDialect distcp = {
    .has_long_single_dash = TRUE,
    .unsupported = (const char *const[]){"overwrite",
                                         "append",
                                         "atomic",
                                         "tmp",
                                         "f",
                                         "filters",
                                         "i",
                                         "log",
                                         "v",
                                         "m",
                                         "p",
                                         "bandwidth",
                                         "strategy",
                                         "skipcrccheck",
                                         "blocksperchunk",
                                         "copybuffersize",
                                         "direct",
                                         "numListstatusThreads",
                                         "useiterator",
                                         "updateRoot",
                                         "xtrack",
                                         "async",
                                         "filelimit",
                                         "sizelimit",
                                         "diff",
                                         "rdiff",
                                         "conf",
                                         "fs",
                                         "jt",
                                         "files",
                                         "libjars",
                                         "archives",
                                         "tokenCacheFile",
                                         "src",
                                         "dest",
                                         NULL},
    .exit_code = distcp_exit_code,
    .exit_codes = "0 done, 25 failed, 255 usage or a missing source",
};

const DrvDialect *drv_dialect_of(const char *command)
{
    return g_str_equal(command, "distcp") ? &distcp : &own;
}
