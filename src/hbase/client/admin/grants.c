#include "hbase/client/admin/grants.h"

#include "hbase/client/admin/grants.pb-c.h"
#include "hbase/client/admin/master.h"

#define ON_A_TABLE 3

static const char letters[] = "RWXCA"; /* in the order of HBase's numbers */

static json_t *escaped(ProtobufCBinaryData field)
{
    g_autofree char *text = drv_key_escape(drv_slice_of_field(field));

    return json_string(text);
}

static json_t *grant_to_json(ProtobufCBinaryData user, const Hbase__TablePermission *permission)
{
    g_autoptr(GString) rights = g_string_new(NULL);

    for (guint action = 0; letters[action]; action++) {
        for (gsize i = 0; i < permission->n_action; i++) {
            if (permission->action[i] != action)
                continue;
            g_string_append_c(rights, letters[action]);
            break;
        }
    }
    return json_pack("{s:o, s:s, s:o*, s:o*}", "user", escaped(user), "rights", rights->str, "family",
                     permission->has_family ? escaped(permission->family) : NULL, "qualifier",
                     permission->has_qualifier ? escaped(permission->qualifier) : NULL);
}

json_t *drv_admin_get_grants(DrvHbaseTable *table, GError **error)
{
    Hbase__TableName name = drv_table_name_to_message(table->name);
    const Hbase__GetUserPermissionsRequest request = {DRV_MESSAGE(hbase__get_user_permissions_request), ON_A_TABLE,
                                                      &name};
    DRV_AUTO_MESSAGE Hbase__GetUserPermissionsResponse *reply = drv_master_call(
        table->hbase, "GetUserPermissions", &request, &hbase__get_user_permissions_response__descriptor, error);
    json_t *grants = reply ? json_array() : NULL;

    for (gsize i = 0; reply && i < reply->n_user_permission; i++) {
        const Hbase__UserPermission *each = reply->user_permission[i];
        if (each->permission->table_permission)
            json_array_append_new(grants, grant_to_json(each->user, each->permission->table_permission));
    }
    return grants;
}

static gboolean add_grant(DrvHbaseTable *table, const json_t *grant, GError **error)
{
    const char *family_text = drv_json_get_text(grant, "family"), *column_text = drv_json_get_text(grant, "qualifier");
    g_autoptr(GBytes) user = drv_key_unescape(drv_json_get_text(grant, "user"));
    g_autoptr(GBytes) family = drv_key_unescape(family_text ?: ""), column = drv_key_unescape(column_text ?: "");
    Hbase__TableName name = drv_table_name_to_message(table->name);
    guint32 actions[sizeof letters];
    Hbase__TablePermission scope = {DRV_MESSAGE(hbase__table_permission),
                                    .table_name = &name,
                                    .has_family = family_text != NULL,
                                    .family = drv_slice_to_field(drv_slice_of_bytes(family)),
                                    .has_qualifier = column_text != NULL,
                                    .qualifier = drv_slice_to_field(drv_slice_of_bytes(column)),
                                    .action = actions};
    Hbase__Permission permission = {DRV_MESSAGE(hbase__permission), ON_A_TABLE, &scope};
    Hbase__UserPermission of_user = {DRV_MESSAGE(hbase__user_permission), drv_slice_to_field(drv_slice_of_bytes(user)),
                                     &permission};
    const Hbase__GrantRequest request = {DRV_MESSAGE(hbase__grant_request), &of_user, TRUE};

    for (guint action = 0; letters[action]; action++) {
        if (strchr(drv_json_get_text(grant, "rights"), letters[action]))
            actions[scope.n_action++] = action;
    }
    if (scope.n_action == 0)
        return TRUE;
    DRV_AUTO_MESSAGE Hbase__EmptyMsg *reply =
        drv_master_call(table->hbase, "Grant", &request, &hbase__empty_msg__descriptor, error);
    return reply != NULL;
}

gboolean drv_admin_add_grants(DrvHbaseTable *table, const json_t *grants, GError **error)
{
    for (gsize i = 0; i < json_array_size(grants); i++) {
        if (!add_grant(table, json_array_get(grants, i), error))
            return FALSE;
    }
    return TRUE;
}

gboolean drv_grants_are_valid(const json_t *grants)
{
    for (gsize i = 0; i < json_array_size(grants); i++) {
        const char *text = NULL;
        if (json_unpack(json_array_get(grants, i), "{s:s, s:s, s?s, s?s}", "user", &text, "rights", &text, "family",
                        &text, "qualifier", &text) != 0)
            return FALSE;
    }
    return json_is_array(grants);
}
