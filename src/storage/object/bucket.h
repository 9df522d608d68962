/* storage/object/bucket.h: one bucket of any provider, for the files of this folder and for the providers. */
#pragma once
#include "base/gate.h"
#include "storage/object/provider.h"

#define DRV_MAX_PARTS 10000

/* Options that the generic layer reads too. */
#define DRV_OPTION_LOGIN "login"     /* whose credentials these are, in words, where the keys do not tell */
#define DRV_OPTION_PROXY "proxy"     /* its URL, where the provider has a key of its own for that */
#define DRV_OPTION_ACCOUNT "account" /* within which the bucket's name is unique */

typedef enum { DRV_NAMESPACE_UNKNOWN, DRV_NAMESPACE_FLAT, DRV_NAMESPACE_HIERARCHICAL } DrvNamespace;

/* What the latest replies have said of their objects; see head_cache.c. */
typedef struct {
    DrvMutex mutex;
    GHashTable *by_version;
    GQueue oldest_first;
} DrvHeadCache;

/* May be shared between threads. */
struct DrvBucket {
    DrvStorage base;
    const DrvObjectProvider *provider;

    /* Settings. The provider's configure() fills these in; the others are the same for all. */
    char *name;
    char *host;    /* the endpoint with its port; NULL if that follows from the region */
    char *ca_file; /* NULL: the system's authorities */
    gboolean secure, path_style;
    gboolean host_is_bucket; /* a custom domain */
    gboolean encrypts;
    gboolean has_opaque_etags; /* what we write is encrypted in a way that makes its ETag no MD5 */
    guint64 retries, copy_limit;
    GPtrArray *common_headers; /* on every request */
    GPtrArray *key_headers;    /* SSE-C: on whatever reads or writes an object's bytes */
    GPtrArray *create_headers; /* on whatever starts an object; includes the above */
    const char *acl;           /* interned, as is the next; NULL if the bucket decides */
    const char *storage_class; /* for data that is given none */
    DrvCredentials credentials;
    GStrv credential_stores;
    GHashTable *options; /* name -> text: whatever else the provider needs once the store is open */

    gboolean etag_is_md5, allows_record;
    guint restore_days; /* for how long archived objects are to be restored; 0: they are not */
    gint64 outage_timeout, lease;
    DrvHttp *http;
    DrvHeadCache heads;

    /* What we have learnt about the store. */
    DrvGate gate;
    _Atomic(const char *) region;   /* interned, or NULL; the store may correct the one that is configured */
    _Atomic gint64 clock_offset;    /* the store's time less ours, in seconds */
    _Atomic gint64 answered_at;     /* 0 until the store has answered anything */
    _Atomic guint64 successes;      /* of requests other than heartbeats */
    _Atomic(const char *) redirect; /* interned: the host that the store has sent us to for now, or NULL */
    atomic_bool ignores_crcs;       /* uploads need a Content-MD5 */
    atomic_bool rejects_crcs, rejects_upload_crcs;
    atomic_bool tested_md5, ignores_md5; /* where its ETags do not show what it has received */
    atomic_bool has_uneven_parts;        /* other tools' objects may not be taken for parts of one size */
    atomic_bool alters_backslashes;      /* it takes them for slashes, so such a key would name another object */
    atomic_bool wants_bare_etags;        /* in the If-Match of a PUT */
    atomic_bool rejects_delete_etags;    /* in a batch of deletes */
    atomic_bool unpacks_gzip;            /* unless the request accepts it */
    atomic_bool refuses_uploads;         /* in parts; the user has been told */
    atomic_bool bills_requester;         /* it has asked for that */
    _Atomic DrvNamespace namespace_kind;
    DrvMutex namespace_mutex; /* held while that is found out */
};

static inline const char *drv_object_key(const char *path)
{
    return path + 1;
}

/* The key of a directory's marker, and the prefix of what it holds. */
char *drv_object_prefix(const char *path);

/* settings.c. These are for the time in which a store is opened, or shared. */

gboolean drv_bucket_configure(DrvBucket *self, const char *authority, GError **error);

/* The name is the first `length` bytes of the URL's authority. It also reads the bucket's credential stores. */
gboolean drv_bucket_set_name(DrvBucket *self, const char *authority, gsize length, GError **error);

/* Sets the host, and `secure` if the endpoint has a scheme. */
gboolean drv_bucket_set_endpoint(DrvBucket *self, const char *endpoint, GError **error);

/* For credentials that travel with each request, as a signature's key does not: refuses plain HTTP to another host. */
gboolean drv_bucket_check_token_transport(const DrvBucket *self, GError **error);

/* The value of a whole key, from the bucket's credential stores or else from the configuration. */
const char *drv_bucket_value(const DrvBucket *self, const char *key);

/* The key that gives the bucket the setting `name`, and the value there: fs.s3a.bucket.BUCKET.NAME before fs.s3a.NAME,
 * unless -D defines just the second. */
const char *drv_bucket_key(const DrvBucket *self, const char *name);
const char *drv_bucket_setting(const DrvBucket *self, const char *name);

/* For what decides where objects land and who can read them. As in S3A, the bucket's own key always comes first, under
 * its name and then under `old_name`, which may be NULL. */
const char *drv_bucket_strict_setting(const DrvBucket *self, const char *name, const char *old_name);

/* Sets `acl` from a name in Hadoop's spelling, such as BucketOwnerFullControl. `name` may be NULL. */
gboolean drv_bucket_set_acl(DrvBucket *self, const char *name, GError **error);

/* A NULL value sets nothing. */
void drv_bucket_set_option(DrvBucket *self, const char *name, const char *value);
const char *drv_bucket_option(const DrvBucket *self, const char *name);
gboolean drv_bucket_flag(const DrvBucket *self, const char *name, gboolean fallback);

/* Gives the bucket a setting in `conf`, over any other and over the credential stores. NULL unsets it. */
void drv_bucket_define(const DrvBucket *self, DrvConf *conf, const char *name, const char *value);
gboolean drv_bucket_share(DrvStorage *storage, DrvSharing *sharing, GError **error);

/* Whether `text` can be a region, which becomes part of a host name. */
gboolean drv_is_region(const char *text);

/* An environment variable, trimmed, or NULL if it is unset or blank. It lives as long as the process. */
const char *drv_variable(const char *name);

/* bucket.c */

/* A HEAD with checksums, pinned to the entry's ETag if it has one. `part` is 0, or a part's number. */
DrvHttpReply *drv_bucket_head(DrvBucket *self, const DrvEntry *entry, guint part, GError **error);

/* One that is missing is no error. */
gboolean drv_bucket_remove_key(DrvBucket *self, const char *key, GError **error);

/* Removes an object that has its final name already and may not keep it, even in a cancelled job. */
gboolean drv_bucket_withdraw(DrvBucket *self, const char *path, GError **error);

/* directories.c */

static inline gboolean drv_bucket_has_namespace(DrvBucket *self)
{
    return self->provider->api->has_namespace && self->provider->api->has_namespace(self);
}

gboolean drv_bucket_remove_directory(DrvBucket *self, const char *path, GError **error);

/* remove_batch.c */

/* As the API's remove_many() without ETags, on any store. */
gboolean drv_bucket_remove_many(DrvBucket *self, const char *const *paths, guint count, GHashTable *deleted,
                                GError **error);

/* metadata.c: between the provider's headers and the text of storage/metadata.h. */

/* Adds the headers that start an object: its mtime, class, metadata and encryption. */
void drv_object_describe(const DrvBucket *self, GPtrArray *headers, const DrvWriteSpec *spec);

/* Just the ACL and the encryption, for a marker or a copy at `path`. */
void drv_object_protect(const DrvBucket *self, GPtrArray *headers, const char *path);

/* The class that a new object is to have, by the store's name for it; or NULL. */
const char *drv_object_class(const DrvBucket *self, const DrvWriteSpec *spec);

/* From a reply to HEAD or GET. It leaves out what drover notes about one object's bytes. */
char *drv_object_metadata_of(const DrvBucket *self, const DrvHttpReply *reply);
gboolean drv_object_noted_crc(const DrvObjectProvider *provider, const DrvHttpReply *reply, guint32 *crc);

/* Whether an object that has the name of a marker without a slash is one, and not a file. */
gboolean drv_object_is_marker(const DrvBucket *self, const DrvHttpReply *reply);

/* head_cache.c */

typedef struct {
    char *metadata;
    const char *class_name; /* interned; "" if it has none of its own */
    gboolean has_crc;
    guint32 crc; /* the CRC32C of the whole */
} DrvObjectFacts;

void drv_object_facts_clear(DrvObjectFacts *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvObjectFacts, drv_object_facts_clear)

/* From a recent reply about just this version of the object, or else from a HEAD. */
gboolean drv_bucket_get_facts(DrvBucket *self, const DrvEntry *entry, DrvObjectFacts *facts, GError **error);

/* `reply` is to a HEAD, or to a GET of the whole, that was pinned to the entry and asked for its checksum. */
void drv_bucket_keep_facts(DrvBucket *self, const DrvEntry *entry, const DrvHttpReply *reply);
void drv_head_cache_clear(DrvHeadCache *self);

/* listing.c */

/* The marker that another tool would keep for a directory is NAME + `directory_suffix`. Gives the length of NAME if
 * this listed key may be one, and otherwise 0. */
gsize drv_bucket_marked_length(const DrvBucket *self, const DrvEntry *listed);

/* Visits what a page of the listing of `prefix` stands for. */
gboolean drv_bucket_visit_page(DrvBucket *self, const char *prefix, const DrvListPage *page, DrvListVisit visit,
                               gpointer data, GError **error);

/* Hands over the pages of one directory's listing. DRV_ERROR_NOT_FOUND if there is no such directory. */
typedef gboolean (*DrvPageVisit)(const char *prefix, const DrvListPage *page, gpointer data, GError **error);
gboolean drv_bucket_list_pages(DrvBucket *self, const char *path, DrvPageVisit visit, gpointer data, GError **error);

/* Whether a marker without a slash stands for the directory `path`. */
gboolean drv_bucket_find_marker(DrvBucket *self, const char *path, gboolean *exists, GError **error);

/* pending_uploads.c */

GArray *drv_upload_rows_new(void);
void drv_upload_page_clear(DrvUploadPage *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvUploadPage, drv_upload_page_clear)

/* FALSE only if the store's list of uploads shows that it is gone. */
gboolean drv_upload_may_exist(const DrvUpload *self);

/* One that is gone is no error. */
gboolean drv_upload_abort(const DrvUpload *self, GError **error);

/* Aborts an upload whose id was never learnt: the first one of exactly this path that began within a minute of
 * `started`, on the store's clock, and has no parts. `spared` is an id to pass over, or NULL. */
gboolean drv_upload_abort_unnamed(DrvBucket *bucket, const char *path, gint64 started, const char *spared,
                                  GError **error);

void drv_list_page_clear(DrvListPage *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvListPage, drv_list_page_clear)

/* For the table of operations. */
extern const DrvDiagnostics drv_bucket_diagnostics;
extern const DrvClusterOps drv_bucket_access_ops;
gboolean drv_bucket_list(DrvStorage *storage, const char *path, DrvListMode mode, DrvListVisit visit, gpointer data,
                         GError **error);
gboolean drv_bucket_mkdir(DrvStorage *storage, const char *path, guint32 mode, GError **error);
gboolean drv_bucket_rename(DrvStorage *storage, const char *from, const char *to, gboolean replaces, GError **error);
DrvListingCache *drv_bucket_cache_listings(DrvStorage *storage, const char *root);
guint drv_bucket_remove_unchanged(DrvStorage *storage, const DrvEntry *files, guint count, gboolean *is_removed);
char *drv_bucket_export_keys(DrvStorage *storage, GError **error);
void drv_bucket_import_keys(DrvStorage *storage, DrvKeyFetch fetch, gpointer data);
DrvEntry *drv_bucket_stat_file(DrvStorage *storage, const char *path, GError **error);
DrvEntry *drv_bucket_stat(DrvStorage *storage, const char *path, GError **error);
gboolean drv_bucket_is_stale_prefix(DrvStorage *storage, const char *path);
char *drv_bucket_metadata(DrvStorage *storage, const DrvEntry *entry, GError **error);
const char *drv_bucket_class_name(DrvStorage *storage, const DrvEntry *entry, GError **error);
char *drv_bucket_source_stamp(DrvStorage *storage, const DrvEntry *entry);
gboolean drv_bucket_recorded_mtime(DrvStorage *storage, const DrvEntry *entry, gint64 *mtime, GError **error);
DrvReader *drv_bucket_open(DrvStorage *storage, const DrvEntry *entry, GError **error);
DrvWriter *drv_bucket_create(DrvStorage *storage, const DrvWriteSpec *spec, GError **error);
DrvWriter *drv_bucket_join(DrvStorage *storage, const DrvWriteSpec *spec, const DrvHandle *handle, GError **error);
DrvWriter *drv_bucket_resume(DrvStorage *storage, const DrvWriteSpec *spec, const DrvHandle *handle, GError **error);
gboolean drv_bucket_discard(DrvStorage *storage, const char *path, const DrvHandle *handle, gint64 started,
                            GError **error);
gboolean drv_bucket_abort_idle(DrvStorage *storage, const char *directory, gint64 idle, DrvPendingCount *count,
                               GError **error);
DrvLockFile *drv_bucket_create_lock_file(DrvStorage *storage, const char *path, const char *holder, GError **error);
gboolean drv_bucket_read_lock_file(DrvStorage *storage, const char *path, DrvLockFileState *state, GError **error);
