#include "copy/plan/action.h"

#include "base/file.h"
#include "storage/whole_file.h"

#define FIELD(member) DRV_FIELD(DrvAction, member)

typedef struct {
    const char *path;
    DrvEntry source;
} Member;

static const DrvField member_fields[] = {DRV_FIELD(Member, path), DRV_ENTRY_FIELD(Member, source), {0}};
const DrvField drv_file_origin_fields[] = {DRV_FIELD(DrvFileOrigin, source_path),
                                           DRV_FIELD(DrvFileOrigin, conversion),
                                           DRV_FIELD(DrvFileOrigin, codec),
                                           DRV_FIELD(DrvFileOrigin, members),
                                           {0}};
/* clang-format off */
const DrvField drv_action_fields[] = {
    FIELD(kind), FIELD(path), FIELD(has_source), FIELD(has_destination), FIELD(is_extra), FIELD(is_implied),
    FIELD(is_shallow), FIELD(is_empty), FIELD(may_lack_parent), FIELD(hidden), DRV_ENTRY_FIELD(DrvAction, source),
    DRV_ENTRY_FIELD(DrvAction, destination),
    DRV_FIELD_AS(DrvAction, origin, DRV_FIELD_STRUCT, drv_file_origin_fields), {0}};
/* clang-format on */

DrvAction drv_action_new(DrvActionKind kind, const char *path, const DrvEntry *source, const DrvEntry *destination)
{
    DrvAction self = {.kind = kind, .path = path, .has_source = source != NULL, .has_destination = destination != NULL};

    if (source)
        self.source = *source;
    if (destination)
        self.destination = *destination;
    return self;
}

DrvAction drv_action_unpack(GBytes *item)
{
    DrvAction self;

    drv_record_unpack(drv_action_fields, item, &self);
    return self;
}

void drv_action_push(const DrvAction *self, DrvPool *pool)
{
    g_autofree char *key = g_strconcat(self->path, self->kind == DRV_ACTION_DIRECTORY ? "/" : "",
                                       self->kind == DRV_ACTION_SWEEP ? "//" : "", NULL);

    drv_pool_push_record(pool, key, drv_action_fields, self);
}

/* Each member follows its length. */
gboolean drv_members_add(DrvMembers *self, DrvMemberFile *file, const char *path, const DrvEntry *source,
                         GError **error)
{
    g_autoptr(GByteArray) item = drv_record_pack(member_fields, &(Member){path, *source});
    guint32 length = item->len;

    g_byte_array_prepend(item, (const guint8 *)&length, sizeof length);
    self->file = file->file = file->file < 0 ? drv_fd_scratch() : file->file;
    if (file->file < 0 || !drv_fd_write_at(file->file, item->data, item->len, file->length))
        return drv_scratch_fail(error);
    self->offset = self->count++ == 0 ? file->length : self->offset;
    self->bytes += source->size;
    file->length += item->len;
    return TRUE;
}

gboolean drv_action_each_source(const DrvAction *self, DrvSourceVisit visit, gpointer data, GError **error)
{
    const DrvMembers *members = &self->origin.members;
    guint32 length = 0;
    Member member;

    if (self->origin.conversion != DRV_JOINED)
        return visit(drv_action_source_path(self), &self->source, data, error);
    for (guint64 i = 0, at = members->offset; i < members->count; i++, at += sizeof length + length) {
        if (drv_fd_read_at(members->file, &length, sizeof length, at) != sizeof length)
            return drv_scratch_fail(error);
        guint8 *bytes = g_malloc(length);
        g_autoptr(GBytes) item = g_bytes_new_take(bytes, length);
        if (drv_fd_read_at(members->file, bytes, length, at + sizeof length) != length)
            return drv_scratch_fail(error);
        drv_record_unpack(member_fields, item, &member);
        if (!visit(member.path, &member.source, data, error))
            return FALSE;
    }
    return TRUE;
}
