#include "hadoop/security/token.h"

#include "base/error.h"
#include "base/text.h"
#include "hadoop/ipc.pb-c.h"
#include "hadoop/message.h"
#include "hadoop/writable.h"

#include <errno.h>
#include <glib/gstdio.h>

#define MAGIC "HDTS"
#define MAX_FILE (16 << 20)
enum { FORMAT_WRITABLE, FORMAT_PROTOBUF };

DrvToken *drv_token_new(DrvInput identifier, DrvInput password, const char *kind, const char *service)
{
    return DRV_NEW(DrvToken, g_bytes_new(identifier.bytes, identifier.length),
                   g_bytes_new(password.bytes, password.length), g_strdup(kind), g_strdup(service));
}

DrvToken *drv_token_copy(const DrvToken *self)
{
    const DrvToken copy = {g_bytes_ref(self->identifier), g_bytes_ref(self->password), g_strdup(self->kind),
                           g_strdup(self->service)};

    return g_memdup2(&copy, sizeof copy);
}

void drv_token_free(DrvToken *self)
{
    g_bytes_unref(self->identifier);
    g_bytes_unref(self->password);
    g_free(self->kind);
    g_free(self->service);
    g_free(self);
}

static char *text_of(DrvInput input)
{
    return g_strndup(input.length ? (const char *)input.bytes : "", input.length);
}

/* An identifier starts with a version, and then has the owner and the renewer. */
static char *identifier_text(const DrvToken *self, guint index)
{
    gsize length = g_bytes_get_size(self->identifier);
    DrvInput text;

    if (length < 2)
        return NULL;
    DrvInput rest = {(const guint8 *)g_bytes_get_data(self->identifier, NULL) + 1, length - 1};
    for (guint i = 0; i <= index; i++) {
        if (!drv_writable_get_text(&rest, &text))
            return NULL;
    }
    return text_of(text);
}

char *drv_token_owner(const DrvToken *self)
{
    return identifier_text(self, 0);
}

gboolean drv_token_is_renewable(const DrvToken *self)
{
    g_autofree char *renewer = identifier_text(self, 1);

    return renewer && *renewer;
}

static DrvToken *take_token(DrvInput *input)
{
    DrvInput fields[4];

    for (gsize i = 0; i < G_N_ELEMENTS(fields); i++) {
        if (!drv_writable_get_text(input, &fields[i]))
            return NULL;
    }
    g_autofree char *kind = text_of(fields[2]), *service = text_of(fields[3]);
    return drv_token_new(fields[0], fields[1], kind, service);
}

static void put_token(GByteArray *out, const DrvToken *self)
{
    GBytes *const counted[] = {self->identifier, self->password};

    for (gsize i = 0; i < G_N_ELEMENTS(counted); i++) {
        drv_writable_put_vlong(out, (gint64)g_bytes_get_size(counted[i]));
        g_byte_array_append(out, g_bytes_get_data(counted[i], NULL), g_bytes_get_size(counted[i]));
    }
    drv_writable_put_text(out, self->kind);
    drv_writable_put_text(out, self->service);
}

char *drv_token_to_text(const DrvToken *self)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();

    put_token(bytes, self);
    char *text = g_strdelimit(g_strdelimit(g_base64_encode(bytes->data, bytes->len), "+", '-'), "/", '_');
    text[strcspn(text, "=")] = 0;
    return text;
}

DrvToken *drv_token_from_text(const char *text)
{
    g_autoptr(GBytes) bytes = drv_base64_decode(text);

    return take_token(&(DrvInput){g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)});
}

GPtrArray *drv_tokens_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)drv_token_free);
}

static gboolean parse_writable(GPtrArray *tokens, DrvInput *input)
{
    gint64 count = -1;
    DrvInput alias;

    for (drv_writable_get_vlong(input, &count); count > 0; count--) {
        DrvToken *token = drv_writable_get_text(input, &alias) ? take_token(input) : NULL;
        if (!token)
            return FALSE;
        g_ptr_array_add(tokens, token);
    }
    return count == 0;
}

static gboolean parse_protobuf(GPtrArray *tokens, DrvInput input)
{
    DRV_AUTO_MESSAGE Ipc__Credentials *file =
        drv_message_take(&ipc__credentials__descriptor, &input.bytes, &input.length, NULL);

    for (gsize i = 0; file && i < file->n_tokens; i++) {
        const Ipc__Token *token = file->tokens[i]->token;
        if (token)
            g_ptr_array_add(tokens, drv_token_new(DRV_INPUT_OF(token->identifier), DRV_INPUT_OF(token->password),
                                                  token->kind, token->service));
    }
    return file != NULL;
}

gboolean drv_tokens_parse(GPtrArray *tokens, DrvInput file, GError **error)
{
    if (file.length < sizeof MAGIC || memcmp(file.bytes, MAGIC, strlen(MAGIC)) != 0)
        return drv_fail(error, DRV_ERROR_MALFORMED, "it is not a file of Hadoop tokens");
    guint8 format = file.bytes[strlen(MAGIC)];
    DrvInput rest = {file.bytes + sizeof MAGIC, file.length - sizeof MAGIC};
    return (format == FORMAT_WRITABLE ? parse_writable(tokens, &rest)
                                      : format == FORMAT_PROTOBUF && parse_protobuf(tokens, rest)) ||
           drv_fail(error, DRV_ERROR_MALFORMED, "it is damaged, or of an unknown format");
}

gboolean drv_tokens_load(GPtrArray *tokens, const char *path, GError **error)
{
    g_autofree char *bytes = NULL;
    g_autoptr(GError) local = NULL;
    gsize length = 0;
    GStatBuf status;

    if (g_stat(path, &status) == 0 && status.st_size > MAX_FILE)
        return drv_fail(error, DRV_ERROR_MALFORMED, "%s is too large for a file of tokens", path);
    if (!g_file_get_contents(path, &bytes, &length, &local))
        return drv_fail(error, DRV_ERROR_FAILED, "%s", local->message);
    return drv_tokens_parse(tokens, (DrvInput){(const guint8 *)bytes, length}, error) ||
           drv_prefix(error, "cannot read %s: ", path);
}

static GBytes *find_writable_secret(DrvInput input, const char *alias)
{
    g_autoptr(GPtrArray) tokens = drv_tokens_new();
    gint64 count = 0;
    DrvInput name, secret;

    if (!parse_writable(tokens, &input) || !drv_writable_get_vlong(&input, &count))
        return NULL;
    for (; count > 0 && drv_writable_get_text(&input, &name) && drv_writable_get_text(&input, &secret); count--) {
        if (name.length == strlen(alias) && memcmp(name.bytes, alias, name.length) == 0)
            return g_bytes_new(secret.bytes, secret.length);
    }
    return NULL;
}

GBytes *drv_tokens_find_secret(DrvInput file, const char *alias)
{
    if (file.length < sizeof MAGIC)
        return NULL;
    DrvInput rest = {file.bytes + sizeof MAGIC, file.length - sizeof MAGIC};
    if (file.bytes[strlen(MAGIC)] == FORMAT_WRITABLE)
        return find_writable_secret(rest, alias);
    DRV_AUTO_MESSAGE Ipc__Credentials *all =
        drv_message_take(&ipc__credentials__descriptor, &rest.bytes, &rest.length, NULL);
    for (gsize i = 0; all && i < all->n_secrets; i++) {
        if (g_strcmp0(all->secrets[i]->alias, alias) == 0)
            return g_bytes_new(all->secrets[i]->secret.data, all->secrets[i]->secret.len);
    }
    return NULL;
}

GByteArray *drv_tokens_pack(const GPtrArray *tokens, const char *alias, const char *secret)
{
    GByteArray *out = g_byte_array_append(g_byte_array_new(), (const guint8 *)MAGIC, sizeof MAGIC);

    drv_writable_put_vlong(out, tokens->len);
    for (guint i = 0; i < tokens->len; i++) {
        drv_writable_put_text(out, ((const DrvToken *)tokens->pdata[i])->service);
        put_token(out, tokens->pdata[i]);
    }
    drv_writable_put_vlong(out, alias != NULL);
    if (alias) {
        drv_writable_put_text(out, alias);
        drv_writable_put_text(out, secret);
    }
    return out;
}

gboolean drv_tokens_save(const GPtrArray *tokens, const char *path, GError **error)
{
    g_autoptr(GByteArray) out = drv_tokens_pack(tokens, NULL, NULL);
    g_autofree char *aside = g_strconcat(path, ".drover-new", NULL);
    g_autoptr(GError) local = NULL;

    (void)g_unlink(aside); /* GLib would keep the mode of a file that it replaces */
    if (!g_file_set_contents_full(aside, (const char *)out->data, out->len, G_FILE_SET_CONTENTS_CONSISTENT, 0600,
                                  &local))
        return drv_fail(error, DRV_ERROR_FAILED, "%s", local->message);
    return g_rename(aside, path) == 0 || drv_fail_errno(error, errno, "cannot write %s", path);
}

const DrvToken *drv_tokens_find(const GPtrArray *tokens, const char *kind, const char *const *services)
{
    for (guint i = 0; i < tokens->len; i++) {
        const DrvToken *token = tokens->pdata[i];
        if (g_str_equal(token->kind, kind) && g_strv_contains(services, token->service))
            return token;
    }
    return NULL;
}
