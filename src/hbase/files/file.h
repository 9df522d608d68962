/* hbase/files/file.h: the files of an export or a backup, as their manifest describes them, and reading one back. */
#pragma once
#include "base/text.h"
#include "hbase/client/key.h"
#include "state/lock.h"

typedef struct {
    DrvStorage *storage;
    const char *path;
    DrvLock *lock;           /* is checked before each change; NULL for a reader */
    gboolean leaves_pending; /* new files are not published, and need no lock; see pending.h */
    const char *group;       /* that may read what is written here; NULL: none. See access.h. */
    guint uploads;           /* how many files of a rolling writer may be on their way while it writes the next */
} DrvFolder;

typedef struct {
    char *name;
    guint64 size;
    char *sha256;         /* in hexadecimal; NULL if it is not known */
    GBytes *first, *last; /* row keys; empty if they are not known */
    json_t *pending;      /* NULL once it is published */
} DrvFile;

/* An empty array of DrvFile. */
GPtrArray *drv_files_new(void);
DrvFile *drv_files_add(GPtrArray *files, const char *name, guint64 size);
guint64 drv_files_size(const GPtrArray *files);
json_t *drv_files_to_json(const GPtrArray *files);

/* NULL if the list is not valid. No name in a valid one leads out of its folder, though it may into a subfolder. */
GPtrArray *drv_files_from_json(const json_t *list);

/* From one listing: DRV_ERROR_NOT_FOUND for a missing file, DRV_ERROR_MALFORMED for one of another size. */
gboolean drv_files_expect(const DrvFolder *folder, const GPtrArray *files, GError **error);

/* Removes every file in the folder for which `should_remove`, if given, is TRUE. */
gboolean drv_folder_clear(const DrvFolder *self, gboolean (*should_remove)(const char *name), GError **error);

/* Puts the file's URL before the error's message. Yields FALSE. */
gboolean drv_folder_prefix_error(const DrvFolder *self, const char *name, GError **error);

/* Whether the error says that a file is damaged, and not just that it could not be read this time. */
gboolean drv_is_damage(const GError *error);

typedef struct DrvFileReader DrvFileReader; /* one thread at a time */

typedef struct {
    gsize size;
    gsize spare; /* the memory for further buffers, into which a store that is far away is read ahead */
} DrvReadBuffers;

/* Fails as drv_files_expect() does. Errors here do not name the file. `file` must outlive the result. */
DrvFileReader *drv_file_reader_open(const DrvFolder *folder, const DrvFile *file, DrvReadBuffers buffers,
                                    GError **error);
void drv_file_reader_free(DrvFileReader *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvFileReader, drv_file_reader_free)

/* The next bytes, at most `most`, valid until the next call. None means that the file has ended and has its digest;
 * a wrong digest is DRV_ERROR_CHECKSUM. */
gboolean drv_file_reader_next(DrvFileReader *self, gsize most, DrvSlice *bytes, GError **error);

/* Reads the rest, for the sake of the digest. */
gboolean drv_file_reader_drain(DrvFileReader *self, GError **error);
