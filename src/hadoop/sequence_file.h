/* hadoop/sequence_file.h: SequenceFiles of version 6, read and written as streams. Keys and values are the bytes of
 * their Writables. A reader or writer is for one thread at a time, and after an error it can only be freed. */
#pragma once
#include "codec/codec.h"
#include "codec/gather.h"

#define DRV_SEQUENCE_MAGIC "SEQ\6"
#define DRV_SEQUENCE_SYNC 16 /* the length of the mark between records */

typedef enum { DRV_SEQUENCE_PLAIN, DRV_SEQUENCE_RECORD, DRV_SEQUENCE_BLOCK } DrvSequenceLayout;

typedef struct {
    const char *key_class, *value_class;
    DrvSequenceLayout layout;
    const DrvCodec *codec; /* NULL if plain */
} DrvSequenceHeader;

typedef struct DrvSequenceReader DrvSequenceReader;

/* The bytes are valid during the call. FALSE ends the reading with `error`. */
typedef gboolean (*DrvSequenceVisit)(const DrvSequenceHeader *header, DrvInput key, DrvInput value, gpointer data,
                                     GError **error);

/* The reader holds one record, and of a BLOCK file also one block's keys. It refuses either above `limit` bytes. */
DrvSequenceReader *drv_sequence_reader_new(gsize limit, DrvSequenceVisit visit, gpointer data);

/* Takes the next bytes of the file, cut anywhere, and visits the records that they complete. A file that breaks the
 * format is DRV_ERROR_MALFORMED; an unknown codec or version is DRV_ERROR_UNSUPPORTED. */
gboolean drv_sequence_reader_feed(DrvSequenceReader *self, const void *bytes, gsize length, GError **error);

/* NULL until the whole header has been fed. */
const DrvSequenceHeader *drv_sequence_reader_header(const DrvSequenceReader *self);

/* Fails if the file ends within its header, a record or a block. The format cannot show a cut between them. */
gboolean drv_sequence_reader_finish(DrvSequenceReader *self, GError **error);
void drv_sequence_reader_free(DrvSequenceReader *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvSequenceReader, drv_sequence_reader_free)

typedef struct DrvSequenceWriter DrvSequenceWriter;

/* Emits the header at once. Later bytes come in runs of 64 KiB or more, where there are that many. */
DrvSequenceWriter *drv_sequence_writer_new(const DrvSequenceHeader *header, DrvEmit emit, gpointer data,
                                           GError **error);

/* A record of 2 GiB or more is DRV_ERROR_UNSUPPORTED. */
gboolean drv_sequence_writer_add(DrvSequenceWriter *self, DrvInput key, DrvInput value, GError **error);

/* Emits all that is held back, which makes a whole file. More records may follow. */
gboolean drv_sequence_writer_flush(DrvSequenceWriter *self, GError **error);
void drv_sequence_writer_free(DrvSequenceWriter *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvSequenceWriter, drv_sequence_writer_free)
