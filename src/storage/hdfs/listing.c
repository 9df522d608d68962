/* Listing a directory, and the block locations that a listing can bring with it.
 *
 * The NameNode gives those without block tokens, and without checking that the user may read the file. So they are
 * kept only on a cluster that uses no tokens, and only for a file whose mode lets the user read it. They never stand
 * in for getBlockLocations where bytes are copied. */
#include "storage/hdfs/private.h"

#include "base/path.h"

#define MAX_BLOCKS 8 /* of a file whose locations are kept; with the next, this bounds an entry's size */
#define MAX_LOCATIONS 3
#define MAX_PACKED 4096
#define FAR (5 * DRV_MS)

typedef struct {
    DrvHdfs *hdfs;
    const char *directory;
    DrvListMode mode;
    char *user;
    gboolean has_asked_about_tokens;
    gboolean page_had_locations;
    DrvListVisit visit;
    gpointer data;
} Listing;

static gboolean needs_tokens(const DrvHdfs *hdfs)
{
    return hdfs->block_tokens == DRV_TOKENS_ON || drv_namenode_is_secure(hdfs->namenode);
}

/* We do not know the user's groups, so the group and the others must both be let in. */
static gboolean is_plainly_readable(const Listing *self, const DrvEntry *entry)
{
    guint32 needed = g_str_equal(entry->owner, self->user) ? 0400 : 0044;

    return !(entry->flags & DRV_HAS_ACL) && (entry->mode & needed) == needed;
}

static gboolean wants_locations(Listing *self, const DrvEntry *entry)
{
    if (self->mode != DRV_LIST_LOCATIONS && !(self->mode == DRV_LIST_TO_READ && entry->size <= DRV_HDFS_SMALL_FILE))
        return FALSE;
    if (entry->type != DRV_ENTRY_FILE || !is_plainly_readable(self, entry) || needs_tokens(self->hdfs))
        return FALSE;
    if (entry->size == 0)
        return TRUE;
    if (self->hdfs->block_tokens == DRV_TOKENS_UNKNOWN && !self->has_asked_about_tokens) {
        self->has_asked_about_tokens = TRUE;
        drv_message_free(drv_hdfs_locate(self->hdfs, entry->path, 0, NULL)); /* no other call shows it */
    }
    return self->hdfs->block_tokens == DRV_TOKENS_OFF;
}

/* What a reader needs of one block. It borrows from the full form, which is several times as large. */
typedef struct {
    Hdfs__LocatedBlock block;
    Hdfs__DatanodeID ids[MAX_LOCATIONS];
    Hdfs__DatanodeInfo nodes[MAX_LOCATIONS], *pointers[MAX_LOCATIONS];
} ShortBlock;

static void shorten(ShortBlock *self, const Hdfs__LocatedBlock *full)
{
    self->block = (Hdfs__LocatedBlock){DRV_MESSAGE(hdfs__located_block), .b = full->b,
                                       .offset = full->offset,           .n_locs = MIN(full->n_locs, MAX_LOCATIONS),
                                       .locs = self->pointers,           .block_token = full->block_token};
    for (gsize i = 0; i < self->block.n_locs; i++) {
        const Hdfs__DatanodeID *id = full->locs[i]->id;
        self->ids[i] = (Hdfs__DatanodeID){DRV_MESSAGE(hdfs__datanode_id), .ip_addr = id->ip_addr,
                                          .host_name = id->host_name, .xfer_port = id->xfer_port};
        self->nodes[i] = (Hdfs__DatanodeInfo){DRV_MESSAGE(hdfs__datanode_info), .id = &self->ids[i]};
        self->pointers[i] = &self->nodes[i];
    }
}

/* NULL unless the file is closed, replicated, sound and not encrypted. */
static char *encode_locations(const Hdfs__HdfsFileStatus *inode)
{
    DRV_AUTO_MESSAGE Hdfs__LocatedBlocks *full =
        drv_message_unpack(&hdfs__located_blocks__descriptor, inode->locations.data, inode->locations.len, NULL);
    ShortBlock blocks[MAX_BLOCKS];
    Hdfs__LocatedBlock *pointers[MAX_BLOCKS];
    guint8 packed[MAX_PACKED];

    if (!full || full->under_construction || full->file_length != inode->length || full->n_blocks > MAX_BLOCKS)
        return NULL;
    if (full->has_file_encryption_info || inode->has_file_encryption_info || full->ec_policy || inode->ec_policy)
        return NULL;
    for (gsize i = 0; i < full->n_blocks; i++) {
        if (full->blocks[i]->corrupt)
            return NULL;
        shorten(&blocks[i], full->blocks[i]);
        pointers[i] = &blocks[i].block;
    }
    Hdfs__LocatedBlocks layout = {DRV_MESSAGE(hdfs__located_blocks), .file_length = full->file_length,
                                  .n_blocks = full->n_blocks, .blocks = pointers, .is_last_block_complete = TRUE};
    const Hdfs__GetBlockLocationsResponse reply = {DRV_MESSAGE(hdfs__get_block_locations_response),
                                                   .locations = &layout};
    if (hdfs__get_block_locations_response__get_packed_size(&reply) > sizeof packed)
        return NULL;
    return g_base64_encode(packed, hdfs__get_block_locations_response__pack(&reply, packed));
}

Hdfs__GetBlockLocationsResponse *drv_hdfs_listed_locations(const DrvEntry *entry)
{
    gsize length = 0;

    if (!entry->locations || !*entry->locations)
        return NULL;
    g_autofree guint8 *packed = g_base64_decode(entry->locations, &length);
    DRV_AUTO_MESSAGE Hdfs__GetBlockLocationsResponse *reply =
        drv_message_unpack(&hdfs__get_block_locations_response__descriptor, packed, length, NULL);
    return reply && reply->locations && reply->locations->file_length == entry->size ? g_steal_pointer(&reply) : NULL;
}

static gboolean is_open(const Hdfs__HdfsFileStatus *inode)
{
    DRV_AUTO_MESSAGE Hdfs__LocatedBlocksState *state =
        drv_message_unpack(&hdfs__located_blocks_state__descriptor, inode->locations.data, inode->locations.len, NULL);

    return !state || state->under_construction;
}

static gboolean visit_inode(Listing *self, const Hdfs__HdfsFileStatus *inode, GError **error)
{
    if (inode->path.len == 0)
        return drv_fail(error, DRV_ERROR_NOT_A_DIRECTORY, "Not a directory"); /* a file lists as itself */
    g_autofree char *name = drv_hdfs_text(inode->path);
    g_autofree char *path = drv_path_join(self->directory, name);
    char version[DRV_HDFS_VERSION_SIZE];
    DrvEntry entry = drv_hdfs_entry(inode, path, strchr(path, 0) - strlen(name), version);

    if (strlen(name) != inode->path.len) {
        entry.type = DRV_ENTRY_OTHER;
        entry.problem = "its name holds a zero byte";
    }
    g_autofree char *locations = inode->has_locations && wants_locations(self, &entry) ? encode_locations(inode) : NULL;
    entry.locations = locations;
    self->page_had_locations |= locations != NULL;
    if (inode->has_locations && !locations && self->mode != DRV_LIST_TO_READ && is_open(inode))
        entry.flags |= DRV_IS_OPEN;
    return self->visit(&entry, self->data, error);
}

/* To a reader they save a round trip but no call, which is worth the NameNode's work only where it is far. */
static gboolean asks_for_locations(const Listing *self, gboolean is_first_page)
{
    if (self->mode != DRV_LIST_TO_READ)
        return self->mode == DRV_LIST_OPEN_FILES || self->mode == DRV_LIST_LOCATIONS;
    if (!is_first_page)
        return self->page_had_locations;
    return !needs_tokens(self->hdfs) && drv_namenode_round_trip(self->hdfs->namenode) >= FAR;
}

static gboolean list_pages(Listing *self, GError **error)
{
    g_autofree guint8 *after = NULL;
    Hdfs__GetListingRequest call = {DRV_MESSAGE(hdfs__get_listing_request), .src = (char *)self->directory};

    for (;;) {
        call.need_location = asks_for_locations(self, !after);
        self->page_had_locations = FALSE;
        DRV_AUTO_MESSAGE Hdfs__GetListingResponse *reply = drv_namenode_call(
            self->hdfs->namenode, "getListing", &call, &hdfs__get_listing_response__descriptor, error);
        if (!reply)
            return FALSE;
        const Hdfs__DirectoryListing *page = reply->dir_list;
        if (!page)
            return drv_fail(error, DRV_ERROR_NOT_FOUND, "No such file or directory");
        for (gsize i = 0; i < page->n_partial_listing; i++) {
            if (!visit_inode(self, page->partial_listing[i], error))
                return FALSE;
        }
        if (page->remaining_entries == 0)
            return TRUE;

        const ProtobufCBinaryData *last =
            page->n_partial_listing ? &page->partial_listing[page->n_partial_listing - 1]->path : NULL;
        if (!last || (after && last->len == call.start_after.len && memcmp(last->data, after, last->len) == 0))
            return drv_fail(error, DRV_ERROR_MALFORMED, "the listing does not advance");
        g_free(after);
        after = g_memdup2(last->data, last->len);
        call.start_after = (ProtobufCBinaryData){last->len, after};
    }
}

gboolean drv_hdfs_list(DrvStorage *storage, const char *path, DrvListMode mode, DrvListVisit visit, gpointer data,
                       GError **error)
{
    DrvHdfs *hdfs = (DrvHdfs *)storage;
    g_autofree char *user = drv_identity_user(hdfs->identity);
    Listing self = {hdfs, path, mode, user, .visit = visit, .data = data};

    return drv_hdfs_check_path(path, error) && list_pages(&self, error);
}
