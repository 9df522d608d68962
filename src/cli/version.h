/* cli/version.h: the text of --version. */
#pragma once

/* The release on the first line, then what was built in and what was found at run time. The caller frees it. */
char *drv_version_text(void);
