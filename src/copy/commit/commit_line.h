/* copy/commit/commit_line.h: the lines of a commit's file. After a heading, each is one JSON object. */
#pragma once
#include "copy/commit/record.h"

extern const DrvFormat drv_commit_format;

typedef struct {
    gboolean is_source;

    /* Of a source, only `path`, relative to its root, and in `source` its version. */
    DrvTransferRecord record;
    char *record_name; /* of the journal's record of the pending file, or NULL */
    char *output;      /* of a source, or NULL */
    char *metadata;    /* of an empty object, which has no upload to hold that; or NULL */
    guint64 size;
    guint32 crc;
    gboolean has_mtime;
    gint64 mtime;
    DrvStorageClass storage_class;
} DrvCommitLine;

/* Without a line end. */
char *drv_commit_line_print(const DrvCommitLine *self);

/* Refuses a line that would lead outside the source or the destination. */
gboolean drv_commit_line_parse(DrvCommitLine *self, const char *text, gsize length, GError **error);
void drv_commit_line_clear(DrvCommitLine *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvCommitLine, drv_commit_line_clear)
