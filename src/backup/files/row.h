/* backup/files/row.h: what a manifest says of one file or directory, apart from its path. docs/backup-format.md has the
 * members. They are kept as text, so that a row that has not changed is never parsed. */
#pragma once
#include "storage/entry.h"

typedef struct {
    json_t *json; /* which the attributes and `version` borrow from */
    DrvEntryType type;
    const char *version;
    DrvAttributes attributes;
    gboolean is_encrypted;

    /* Of a file. */
    guint64 size;
    guint32 crc;
    char *data; /* where its bytes are, under the backups' data directory */
    gboolean was_open;
} DrvFileRow;

/* DRV_ERROR_MALFORMED for a damaged one. */
gboolean drv_file_row_parse(DrvFileRow *self, const char *members, GError **error);
void drv_file_row_clear(DrvFileRow *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvFileRow, drv_file_row_clear)

/* The members of `entry`'s row. `data` is NULL for a directory. */
char *drv_file_row_print(const DrvEntry *entry, const DrvAttributes *attributes, const char *data, guint32 crc);

/* How the members of every row of this very version of the entry start. */
char *drv_file_row_start(const DrvEntry *entry);

gboolean drv_file_row_is_file(const char *members);

/* The part of that start which a rename does not change; NULL for a directory, or where the store has no ids. */
char *drv_file_row_identity(const char *members);

/* Whether two rows differ in nothing but the access time, which a backup itself moves. */
gboolean drv_file_row_is_equal(const char *members, const char *other);

/* Percent-encoded, so that it stands in a JSON string as it is. */
char *drv_file_row_escape(const char *name);
