/* cli/dialect.h: what differs between drover's own command lines and those it takes over from other tools. */
#pragma once
#include <glib.h>

typedef struct {
    gboolean has_long_single_dash;  /* -update */
    const char *const *unsupported; /* the tool's options that drover lacks; NULL-terminated */

    /* From a job's status and its summary's "stopped_by", which may be NULL. */
    int (*exit_code)(int status, const char *stopped_by);
    const char *exit_codes; /* for --help */
} DrvDialect;

const DrvDialect *drv_dialect_of(const char *command);
