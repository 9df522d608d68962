/* job/copy.h: what the commands that run the copy engine share. */
#pragma once
#include "copy/spec.h"
#include "job/yarn.h"
#include "storage/location/stores.h"

/* The first member of their settings. */
typedef struct {
    DrvSettings common;
    char *source, *destination;
    char *source_conf, *destination_conf, *failed_list;
    char *preserve; /* kinds of attributes, or a boolean; NULL if it was not given */
    GPtrArray *includes, *excludes;
    guint64 part_size, max_delete;
    DrvBandwidth bandwidth;
    gboolean delete, trash, fsync, thaw;
} DrvCopySettings;

extern const DrvOption drv_option_source, drv_option_destination, drv_option_source_conf, drv_option_destination_conf,
    drv_option_failed_list, drv_option_part_size, drv_option_delete, drv_option_max_delete, drv_option_trash,
    drv_option_fsync, drv_option_preserve, drv_option_include, drv_option_exclude, drv_option_bandwidth;

#define DRV_ENGINE_OPTIONS                                                                                             \
    &drv_option_dry_run, &drv_option_verbose, &drv_option_define, &drv_option_source_conf,                             \
        &drv_option_destination_conf, &drv_option_workers, &drv_option_memory, &drv_option_failed_list,                \
        &drv_option_max_rpc_rate, DRV_LOGIN_OPTIONS

/* A command's `check`. */
gboolean drv_copy_check(gconstpointer settings, GError **error);

/* A description with all that these settings say, but for the two locations. It borrows from `self`. */
DrvCopySpec drv_copy_settings_spec(const DrvCopySettings *self);

/* The YARN driver for a job with that destination, or NULL without an error: the job runs here. */
DrvYarnDriver *drv_copy_open_yarn(const DrvSettings *settings, const char *name, const DrvLocation *destination,
                                  DrvReport *report, GError **error);

/* The same for a destination as Hadoop's tools take it. */
DrvYarnDriver *drv_copy_open_yarn_at(const DrvSettings *settings, const char *name, DrvStores *stores,
                                     const char *destination, DrvReport *report, GError **error);

/* Refuses a glob that starts with the path of the source or the destination, and warns of one that cannot match. */
gboolean drv_copy_check_globs(const DrvCopySettings *self, DrvLocation source, DrvLocation destination, GError **error);

/* Reads each side's configuration, and opens the two locations. */
gboolean drv_copy_settings_locate(const DrvCopySettings *self, DrvBarePath bare, DrvLocation *source,
                                  DrvLocation *destination, GError **error);

/* The same for a command with one location. `conf_directory` may be NULL. */
gboolean drv_settings_locate(const DrvSettings *settings, const char *text, const char *conf_directory,
                             DrvLocation *place, GError **error);

/* For the heading of --report. Either place may have no store. `ending` is what ended the run early, or NULL. */
void drv_copy_note_places(DrvReport *report, DrvLocation source, DrvLocation destination);
void drv_copy_note_logins(DrvReport *report, const DrvCopySpec *spec, const GError *ending);

/* For drover status. `started` is in microseconds since 1970. */
void drv_copy_record_run(const char *command, const DrvCopySettings *settings, const DrvCopySpec *spec, gint64 started,
                         DrvReport *report, const GError *ending);

/* The `check` and the `run` of verify --against FILE. */
gboolean drv_against_check(const DrvCopySettings *self, const char *file, GError **error);
gboolean drv_against_run(const DrvCopySettings *self, const char *file, gboolean reads, DrvReport *report,
                         GError **error);

#define DRV_CODEC_CHOICES "gz, lzo, snappy, zstd, bzip2, lz4, none or keep"
#define DRV_CLASS_CHOICES "standard, ia, archive or coldArchive"

/* Each takes the value of the named option, in any letter case, or NULL for the default. */
gboolean drv_parse_codec(const char *option, const char *text, DrvBulkSpec *bulk, GError **error);
gboolean drv_parse_storage_class(const char *option, const char *text, DrvStorageClass *result, GError **error);

/* A command's `describe`. */
gboolean drv_copy_describe(GString *text, const json_t *summary);
gboolean drv_verify_describe(GString *text, const json_t *summary);
