/* job/command.h: the commands that run as jobs: their options, and how those become the engine's description. */
#pragma once
#include "base/option.h"
#include "copy/spec.h"

typedef struct {
    char *source, *destination;
    GPtrArray *definitions;
    char *source_conf, *destination_conf, *failed_list;
    guint64 workers, memory, part_size, max_delete;
    gboolean dry_run, verbose, delete, trash, checksum, fsync, read, update;
} DrvSettings;

typedef struct {
    const char *name;
    const char *summary; /* one line */
    const char *details; /* for --help */
    DrvOptionTable options;
    DrvBarePath bare_path;

    /* Fills in what is particular to the command, or refuses a combination of options. */
    gboolean (*describe)(const DrvSettings *settings, DrvCopySpec *spec, GError **error);
} DrvCommand;

/* NULL-terminated. */
extern const DrvCommand *const drv_commands[];

const DrvCommand *drv_command_find(const char *name);
void drv_command_init_settings(const DrvCommand *self, DrvSettings *settings);

/* Checks the settings, and fills in all of `spec` but its locations. It borrows from `settings`. */
gboolean drv_command_describe(const DrvCommand *self, const DrvSettings *settings, DrvCopySpec *spec, GError **error);

/* Reads each side's configuration, and opens the two locations. */
gboolean drv_command_locate(const DrvCommand *self, const DrvSettings *settings, DrvCopySpec *spec, GError **error);
