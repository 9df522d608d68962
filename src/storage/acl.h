/* storage/acl.h: access control lists, and their text as in "user::rwx,user:bob:r-x,default:mask::r--". */
#pragma once
#include <glib.h>

typedef enum { DRV_ACL_USER, DRV_ACL_GROUP, DRV_ACL_MASK, DRV_ACL_OTHER } DrvAclType;

typedef struct {
    gboolean is_default;
    DrvAclType type;
    guint rights; /* as in a mode: 4, 2 and 1 */
    char *name;   /* NULL for the owner, the owning group, the mask and others */
} DrvAclEntry;

/* An array of DrvAclEntry. */
GArray *drv_acl_new(void);
void drv_acl_add(GArray *acl, gboolean is_default, DrvAclType type, const char *name, guint rights);

/* DRV_ERROR_USAGE for a bad text. Entries that are to be removed have no rights. */
GArray *drv_acl_parse(const char *text, gboolean has_rights, GError **error);
void drv_acl_append_entry(GString *text, const DrvAclEntry *entry);
char *drv_acl_format(const GArray *acl);

/* The whole list, from a mode and the entries that HDFS keeps beside it, if any. */
GArray *drv_acl_complete(guint32 mode, const GArray *extended);

/* `mode`, less the rights that would let in someone whom the whole list keeps out, on a file without the list. */
guint32 drv_acl_plain_mode(const GArray *acl, guint32 mode);

/* Whether a whole list says more than a mode can. */
gboolean drv_acl_is_extended(const char *text);

/* "r-x" */
const char *drv_rights_text(guint rights);
