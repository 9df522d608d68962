/* copy/spec.h: the description of a copy or a comparison. A dialect only fills this in. */
#pragma once
#include "storage/location.h"

/* When a file at the destination counts as equal to the source's. */
typedef enum {
    DRV_EQUAL_BY_MTIME,    /* the same size, and the source's mtime was recorded with it */
    DRV_EQUAL_BY_CHECKSUM, /* the same size and CRC32C; files that store none are read */
    DRV_EQUAL_BY_READING,  /* the same, but every file is read */
} DrvEquality;

typedef struct {
    DrvLocation source, destination;
    gboolean into_directory; /* a source that is one file goes into the destination, even if that does not exist yet */
    gboolean replaces_file;  /* a destination that is itself a file is always written */
    gboolean compares_only;  /* list the differences, and change nothing */
    DrvEquality equality;
    gboolean records_mtime;
    gboolean deletes, uses_trash;
    guint64 max_deletes; /* G_MAXUINT64: no limit */
    gboolean dry_run, durable, verbose;
    guint64 workers, memory, part_size;
    const char *failed_list; /* a local file, or NULL */
} DrvCopySpec;
