/* hive/client/recording.h: what a metastore once said of some tables, to answer its reading calls with. */
#pragma once
#include "hive/client/valid_ids.h"

typedef struct DrvRecording DrvRecording; /* one thread fills it; then it may be shared */

DrvRecording *drv_recording_new(const char *identity, gboolean has_write_ids, gboolean is_hive_4);
void drv_recording_free(DrvRecording *self);

/* The rest copy what they are given. Each list may be NULL. */
gboolean drv_recording_add_setting(DrvRecording *self, const char *key, const char *value, GError **error);

/* One that is not `is_listed` can be asked for only by name. */
gboolean drv_recording_add_database(DrvRecording *self, const DrvThrift *database, gboolean is_listed,
                                    const DrvThrift *functions, const DrvThrift *grants, const DrvThrift *fine_grants,
                                    GError **error);

/* Writes that were open count as aborted, since they will never commit here. */
gboolean drv_recording_add_table(DrvRecording *self, const DrvThrift *table, const DrvThrift *grants,
                                 const DrvValidIds *writes, GError **error);

/* `method` is the call that gives those rows. */
gboolean drv_recording_add_constraints(DrvRecording *self, const DrvThrift *table, const char *method,
                                       const DrvThrift *rows, GError **error);
gboolean drv_recording_add_partition(DrvRecording *self, const DrvThrift *table, const char *name,
                                     const DrvThrift *partition, GError **error);

/* A metastore that answers from it, and is called `name` in messages. */
DrvMetastore *drv_metastore_new_recorded(const char *name, DrvRecording *recording);

/* The result of a call. DRV_ERROR_UNSUPPORTED for one that it does not know, as from a server. */
DrvThrift *drv_recording_answer(DrvRecording *self, const char *method, const DrvThrift *arguments, GError **error);
