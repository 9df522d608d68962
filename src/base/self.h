/* base/self.h: where drover's own program is, and how to start it here or on another machine.
 *
 * A portable folder holds the program with its loader and libraries, and needs nothing of a host but its kernel:
 *     FOLDER/ld.so --library-path FOLDER FOLDER/drover ARGUMENT...
 * Under that loader, and in a program that uses libdrover, /proc/self/exe is not drover. */
#pragma once
#include <glib.h>

#define DRV_SELF_PROGRAM "drover"
#define DRV_SELF_LOADER "ld.so"

/* The path of one of drover's programs: beside the running code, installed with it, or else on the PATH. Or NULL. */
char *drv_self_find(const char *name);

/* The first words of a command line that starts a program which those have found. The array frees its words, and has
 * no NULL at its end yet. */
GPtrArray *drv_self_command(const char *program);

/* What a portable folder holds: from each relative name to the file on this machine. liblzo2, which is under the
 * GPL, is not among them. */
GHashTable *drv_self_files(GError **error);

/* For drover's own main(), before there are threads. In a portable folder, it sets variables that point the libraries
 * at the host's certificates. */
void drv_self_prepare(void);

/* The environment as it was before that, for programs that are not drover's. The caller frees it. */
char **drv_self_host_environ(void);
