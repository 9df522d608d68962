/* storage/object/provider.h: all in which one kind of object store differs from the others.
 *
 * HEAD, GET, PUT and DELETE of one object are plain HTTP on every store, and the generic layer sends them itself. So it
 * does the retries, the paging, the parts, the locks and the comparing of checksums. */
#pragma once
#include "base/http.h"
#include "checksum/digest.h"
#include "storage/cluster.h"
#include "storage/object/auth/credentials.h"

typedef struct DrvObjectCall DrvObjectCall; /* request.h */

typedef enum {
    DRV_FAULT_FINAL,
    DRV_FAULT_NO_OBJECT, /* these three are final too */
    DRV_FAULT_ARCHIVED,
    DRV_FAULT_BAD_SIGNATURE, /* unless the clocks differ, which some stores report in the same words */
    DRV_FAULT_RETRY,
    DRV_FAULT_BAD_DIGEST,
    DRV_FAULT_THROTTLED,
    DRV_FAULT_CLOCK_SKEW,
    DRV_FAULT_EXPIRED_KEYS,
} DrvFaultKind;

/* What an error reply means for us. */
typedef struct {
    DrvFaultKind kind;
    char code[48];   /* "" if the reply has none, as with HEAD */
    char region[48]; /* "" unless the reply names the bucket's */
} DrvFault;

typedef struct {
    const char *prefix;
    guint limit;       /* 0: the store's most */
    gboolean is_flat;  /* every key under the prefix, and no common prefixes */
    const char *after; /* only the keys that follow this one; or NULL */
} DrvListQuery;

/* A directory without the slash is a marker (see `directory_note`) whose common prefix may be on a later page. */
typedef struct {
    GPtrArray *entries; /* of DrvEntry, whose path is "/" and the key; a common prefix is a directory, ending in "/" */
    char *next;         /* the token for the next page; NULL on the last */
    gint64 time;        /* the store's, in seconds; or -1 */
} DrvListPage;

/* What the store checks of a multipart upload. The letter starts the upload's token, which journals keep. */
typedef enum {
    DRV_UPLOAD_WHOLE_CRC = 'W', /* each part's CRC32C, and the whole object's */
    DRV_UPLOAD_PART_CRCS = 'P',
    DRV_UPLOAD_MD5 = 'M',
    DRV_UPLOAD_REPLY_CRCS = 'O', /* not the whole, but it answers with its CRCs of each part and of the whole */
    DRV_UPLOAD_PREPARED = 'R', /* the same, with the whole's CRC32C and the store's CRC in hexadecimal before the id */
    DRV_UPLOAD_BLOCKS = 'B',   /* each part, which has no ETag but a name that holds its CRC32C */
} DrvUploadKind;

typedef struct {
    DrvBucket *bucket;
    const char *path;
    DrvUploadKind kind;
    const char *id;
} DrvUpload;

/* A part of an upload, or an unfinished upload. */
typedef struct {
    char *id;    /* a part's ETag; an upload's id */
    char *path;  /* of an upload */
    gint64 time; /* when it was sent or begun, in nanoseconds; 0 or less if unknown */
    guint number;
    guint64 size, crc; /* the provider's kind of CRC; of a block, its CRC32C */
    gboolean has_crc;
} DrvUploadRow;

typedef struct {
    GArray *rows; /* of DrvUploadRow */
    gboolean is_truncated;
    char *next_key, *next_id;
    gint64 time; /* the store's, in seconds; or -1 */
} DrvUploadPage;

/* The requests that have no common form. A store may lack list_uploads, remove_many, copy and copy_part. */
typedef struct {
    /* FALSE for a success. Otherwise it also sets `error`. */
    gboolean (*is_fault)(const DrvBucket *bucket, const DrvHttpReply *reply, DrvFault *fault, GError **error);

    /* Optional: stands in for drv_bucket_send() with a PUT of a whole object, and sets the call's results. */
    DrvHttpReply *(*put)(DrvBucket *bucket, DrvObjectCall *call, GError **error);

    /* Each replaces the page by the one after it. */
    gboolean (*list)(DrvBucket *bucket, const DrvListQuery *query, DrvListPage *page, GError **error);
    gboolean (*list_uploads)(DrvBucket *bucket, const char *prefix, DrvUploadPage *page, GError **error);

    /* Adds the keys that the store confirms to the set `deleted`. With `etags`, which may be NULL, it asks the store
     * to keep each object that has another. A store without this call must honour If-Match on a DELETE. */
    gboolean (*remove_many)(DrvBucket *bucket, const char *const *paths, const char *const *etags, guint count,
                            GHashTable *deleted, GError **error);
    gboolean (*restore)(DrvBucket *bucket, const char *path, GError **error);

    /* `*crc` gets the copy's CRC32C if the reply has it. DRV_ERROR_UNSUPPORTED: send the bytes instead. */
    gboolean (*copy)(DrvBucket *bucket, const DrvBucket *from, const DrvEntry *source, const DrvWriteSpec *spec,
                     gint64 *crc, GError **error);

    /* Sends `call`, which describes the object, as the start of an upload. It gives the kind's letter and the id. */
    char *(*start_upload)(DrvBucket *bucket, DrvObjectCall *call, GError **error);

    /* The call that sends a part, less its bytes and checksums. `index` counts from 0; `crc` is its CRC32C. */
    DrvObjectCall (*part_call)(const DrvUpload *upload, guint index, guint32 crc);

    /* Gives the part's ETag. */
    char *(*copy_part)(const DrvUpload *upload, guint index, const DrvBucket *from, const DrvEntry *source,
                       const char *range, guint32 *crc, GError **error);

    /* An array of DrvUploadRow. These three give DRV_ERROR_NOT_FOUND for an upload that is gone. */
    GArray *(*list_parts)(const DrvUpload *upload, GError **error);
    DrvHttpReply *(*complete)(const DrvUpload *upload, const DrvWriter *writer, const DrvUploadRow *parts,
                              GError **error);
    gboolean (*abort)(const DrvUpload *upload, GError **error);

    /* Optional: whether this bucket has a hierarchical namespace, and so real directories and the calls below. */
    gboolean (*has_namespace)(DrvBucket *bucket);
    gboolean (*rename)(DrvBucket *bucket, const char *from, const char *to, gboolean replaces, GError **error);
    DrvAttributes *(*get_access)(DrvBucket *bucket, const char *path, GError **error); /* see storage/cluster.h */
    gboolean (*set_access)(DrvBucket *bucket, const char *path, const DrvAttributes *wanted, GError **error);
    gboolean (*edit_acl)(DrvBucket *bucket, const char *path, DrvAclEdit edit, const GArray *entries, GError **error);
} DrvObjectApi;

/* The checksum that a store keeps of an object. */
typedef struct {
    const char *name;
    DrvDigestKind kind;
    DrvDigestValue value;
    guint parts; /* 0, unless it is a digest of the digests of so many parts */
} DrvStoredChecksum;

typedef struct DrvObjectProvider {
    const char *name;
    const DrvObjectApi *api;
    gconstpointer dialect; /* for an API that several providers share */

    /* Settings and credentials. Texts that name settings are for messages. */
    const char *key_prefix; /* "fs.s3a." */
    const char *endpoint_settings, *key_settings;
    gboolean (*configure)(DrvBucket *bucket, const char *authority, GError **error);

    /* Defines the settings by which a task on YARN gets the same endpoint and `keys`. */
    void (*share)(const DrvBucket *bucket, const DrvKeys *keys, DrvConf *conf);

    /* Addressing and signing. `sign` completes the call's `headers`, and gives its URL. */
    const char *cloud; /* where a bucket's name is unique across all endpoints; otherwise NULL */
    char *(*host)(const DrvBucket *bucket, const char *region);
    char *(*sign)(const DrvBucket *bucket, const DrvObjectCall *call, const DrvSigner *signer, GPtrArray *headers);

    /* Optional: takes from any reply what it shows of the store. */
    void (*learn)(DrvBucket *bucket, const DrvHttpReply *reply);

    /* Optional: refuses the key of a new object, if the store would refuse or alter it. */
    gboolean (*check_new_key)(const char *key, GError **error);

    /* Directories. drover's own marker is the empty object NAME/, unless there is a `directory_note`. */
    const char *directory_suffix; /* an empty object NAME + this marks the directory NAME for other tools; or NULL */
    const char *directory_note;   /* the object NAME marks it, by having this metadata set to true; or NULL */

    /* Listings. */
    gboolean lacks_flat_listings; /* none that start after a key, and show a tree in the order of its keys */
    gboolean lists_whole_seconds; /* so they tell a time no better than a HEAD does */

    /* Uploads. */
    guint64 max_part;       /* 0: that of S3 */
    gboolean puts_any_size; /* so a file can go in one PUT if start_upload() gives DRV_ERROR_UNSUPPORTED */

    /* Headers. */
    const char *metadata_prefix, *class_header, *acl_header;
    const char *version_header;        /* that has what an entry's `version` is; NULL for the ETag */
    const char *inferred_class_header; /* says that the object has no class of its own, as does having none; or NULL */
    gboolean has_identifier_names;     /* names in the user's metadata have only letters, digits and underscores */
    gboolean (*is_made_up)(const char *header, const char *value); /* optional: for the reply, and not the object's */
    const char *classes[DRV_CLASS_COLD_ARCHIVE + 1];
    const char *create_only[2]; /* a name and a value, as are the next two, which are optional */
    const char *ask_for_checksum[2], *insist_on_range[2];
    gboolean may_archive_by_default;    /* a bucket can have a default class whose objects cannot be read */
    gboolean has_conditional_overwrite; /* If-Match on a PUT, and an ETag with each key of a batch of deletes */
    gboolean may_ignore_upload_prefix;  /* list_uploads() may find an upload only by its whole key, or by none */

    /* Checksums. With another kind of CRC than CRC32C, drover notes that one in the object's metadata. */
    DrvCrcKind crc_kind;
    const char *crc_name;
    void (*add_crc)(GPtrArray *headers, guint64 crc); /* NULL if a request cannot have one checked */
    gboolean (*reply_crc)(const DrvHttpReply *reply, guint64 *crc);
    gboolean (*reply_md5)(const DrvHttpReply *reply, DrvDigestValue *md5); /* optional: of what a PUT has brought */
    gboolean (*has_md5_etag)(const DrvHttpReply *reply);                   /* optional */
    gboolean takes_one_checksum;    /* a request may have a CRC or an MD5, but not both */
    gboolean keeps_notes_on_append; /* so that a noted CRC32C needs the size beside it */

    /* From a HEAD, or a GET of the whole object: the best that it has, apart from its ETag. */
    gboolean (*stored_checksum)(const DrvHttpReply *reply, DrvStoredChecksum *checksum);

    /* Optional, for a download that does not have that checksum: whether it proves to be one of something else. */
    gboolean (*is_foreign_checksum)(DrvBucket *bucket, const char *path, const DrvStoredChecksum *checksum);
} DrvObjectProvider;

/* It contacts nothing. */
DrvStorage *drv_bucket_new(const DrvObjectProvider *provider, const char *scheme, const char *authority, DrvConf *conf,
                           GError **error);
