/* A move asks for an object's metadata, its class and its checksum in separate steps, and one reply holds all three. */
#include "storage/object/bucket.h"

#include "base/bytes.h"
#include "base/text.h"

#define MAX_OBJECTS 2048 /* several times as many as there are workers */

typedef struct {
    char *version;
    DrvObjectFacts facts;
} Head;

void drv_object_facts_clear(DrvObjectFacts *self)
{
    g_clear_pointer(&self->metadata, g_free);
}

static void head_free(gpointer data)
{
    Head *self = data;

    drv_object_facts_clear(&self->facts);
    g_free(self->version);
    g_free(self);
}

void drv_head_cache_clear(DrvHeadCache *self)
{
    g_clear_pointer(&self->by_version, g_hash_table_unref);
    g_queue_clear_full(&self->oldest_first, head_free);
}

/* New metadata leaves the ETag as it is, but not the time. NULL for an entry that names no version. */
static char *version_of(const DrvEntry *entry)
{
    if (!entry->version || !*entry->version)
        return NULL;
    return g_strdup_printf("%" G_GINT64_FORMAT "\"%s\"%s", entry->mtime, entry->version, entry->path);
}

static const char *class_of(const DrvObjectProvider *provider, const DrvHttpReply *reply)
{
    const char *name = drv_http_header(reply, provider->class_header);

    if (!provider->inferred_class_header)
        return name ?: provider->classes[DRV_CLASS_STANDARD];
    return name && g_strcmp0(drv_http_header(reply, provider->inferred_class_header), "true") != 0 ? name : "";
}

static DrvObjectFacts read_facts(const DrvBucket *self, const DrvHttpReply *reply)
{
    const DrvObjectProvider *provider = self->provider;
    DrvObjectFacts facts = {drv_object_metadata_of(self, reply), drv_text_intern(class_of(provider, reply)), FALSE, 0};
    DrvStoredChecksum stored = {0};

    facts.has_crc = drv_object_noted_crc(provider, reply, &facts.crc);
    if (facts.has_crc || !provider->stored_checksum(reply, &stored))
        return facts;
    facts.has_crc = stored.kind == DRV_DIGEST_CRC32C && stored.parts == 0;
    facts.crc = drv_load_be32(stored.value.bytes);
    return facts;
}

static void keep(DrvHeadCache *self, Head *head)
{
    DRV_GUARD(&self->mutex);
    self->by_version = self->by_version ?: g_hash_table_new(g_str_hash, g_str_equal);
    if (g_hash_table_contains(self->by_version, head->version)) {
        head_free(head);
        return;
    }
    g_hash_table_insert(self->by_version, head->version, head);
    g_queue_push_tail(&self->oldest_first, head);
    if (self->oldest_first.length > MAX_OBJECTS) {
        Head *oldest = g_queue_pop_head(&self->oldest_first);
        g_hash_table_remove(self->by_version, oldest->version);
        head_free(oldest);
    }
}

void drv_bucket_keep_facts(DrvBucket *self, const DrvEntry *entry, const DrvHttpReply *reply)
{
    char *version = version_of(entry);

    if (version)
        keep(&self->heads, DRV_NEW(Head, version, read_facts(self, reply)));
}

static gboolean find(DrvHeadCache *self, const DrvEntry *entry, DrvObjectFacts *facts)
{
    g_autofree char *version = version_of(entry);

    DRV_GUARD(&self->mutex);
    const Head *head = version && self->by_version ? g_hash_table_lookup(self->by_version, version) : NULL;
    if (!head)
        return FALSE;
    *facts = head->facts;
    facts->metadata = g_strdup(facts->metadata);
    return TRUE;
}

gboolean drv_bucket_get_facts(DrvBucket *self, const DrvEntry *entry, DrvObjectFacts *facts, GError **error)
{
    if (find(&self->heads, entry, facts))
        return TRUE;
    g_autoptr(DrvHttpReply) reply = drv_bucket_head(self, entry, 0, error);
    if (!reply)
        return FALSE;
    drv_bucket_keep_facts(self, entry, reply);
    *facts = read_facts(self, reply);
    return TRUE;
}
