#include "hadoop/security/sasl.h"

#include "base/bytes.h"
#include "hadoop/message.h"

static const char *const level_names[] = {"authentication", "integrity", "privacy"};

typedef struct {
    DrvSasl *sasl;
    const DrvSaslFraming *framing;
    GByteArray *plain; /* the latest frame */
    gsize taken;
} Wrapping;

gboolean drv_qop_read(DrvConf *conf, const char *key, DrvQop *levels, GError **error)
{
    g_auto(GStrv) words = g_strsplit(drv_conf_get(conf, key) ?: "", ",", -1);

    *levels = 0;
    for (char **word = words; *word; word++) {
        guint i = 0;
        while (i < G_N_ELEMENTS(level_names) && g_ascii_strcasecmp(g_strstrip(*word), level_names[i]) != 0)
            i++;
        if (i == G_N_ELEMENTS(level_names))
            return drv_fail(error, DRV_ERROR_FAILED,
                            "bad value for %s: \"%s\" is not authentication, integrity or privacy", key, *word);
        *levels |= 1U << i;
    }
    return TRUE;
}

gboolean drv_sasl_fail_mismatch(const DrvSasl *self, DrvQop offered, GError **error)
{
    const char *name = level_names[g_bit_storage(offered & 7) - 1];

    drv_error_set(error, DRV_ERROR_DENIED, "the server's protection is %s, which %s does not allow", name,
                  self->setting);
    return drv_hint(error, "use the cluster's own configuration, or -D %s=%s", self->setting, name);
}

void drv_sasl_free(DrvSasl *self)
{
    self->ops->free(self);
    g_free(self);
}

GByteArray *drv_sasl_step(DrvSasl *self, DrvInput challenge, GError **error)
{
    g_autoptr(GByteArray) out = g_byte_array_new();

    if (self->is_complete)
        drv_error_set(error, DRV_ERROR_MALFORMED, "the server sent a challenge too many");
    return !self->is_complete && self->ops->step(self, challenge, out, error) ? g_steal_pointer(&out) : NULL;
}

GByteArray *drv_sasl_unwrap(DrvSasl *self, DrvInput token, GError **error)
{
    g_autoptr(GByteArray) out = g_byte_array_new();

    DRV_GUARD(&self->mutex);
    return self->ops->unwrap(self, token, out, error) ? g_steal_pointer(&out) : NULL;
}

static gboolean read_next(Wrapping *self, DrvSocket *socket, GError **error)
{
    g_autoptr(GByteArray) frame = drv_frame_read(socket, drv_socket_read_raw, error);
    g_autoptr(GByteArray) token = frame && self->framing
                                      ? self->framing->open((DrvInput){frame->data, frame->len}, error)
                                      : g_steal_pointer(&frame);

    g_clear_pointer(&self->plain, g_byte_array_unref);
    self->plain = token ? drv_sasl_unwrap(self->sasl, (DrvInput){token->data, token->len}, error) : NULL;
    self->taken = 0;
    return self->plain != NULL;
}

static gboolean has_bytes(gpointer data)
{
    const Wrapping *self = data;

    return self->plain && self->taken < self->plain->len;
}

static gboolean read_wrapped(gpointer data, DrvSocket *socket, guint8 *bytes, gsize length, GError **error)
{
    Wrapping *self = data;

    while (length > 0) {
        if (!has_bytes(self) && !read_next(self, socket, error))
            return FALSE;
        gsize step = MIN(length, self->plain->len - self->taken);
        if (step > 0)
            memcpy(bytes, self->plain->data + self->taken, step);
        self->taken += step;
        bytes += step;
        length -= step;
    }
    return TRUE;
}

static gboolean seal(gpointer data, GByteArray *piece, GError **error)
{
    const Wrapping *self = data;
    g_autoptr(GByteArray) token = g_byte_array_new();

    DRV_GUARD(&self->sasl->mutex);
    if (!self->sasl->ops->wrap(self->sasl, (DrvInput){piece->data, piece->len}, token, error))
        return FALSE;
    g_byte_array_set_size(piece, 4);
    if (self->framing)
        self->framing->seal((DrvInput){token->data, token->len}, piece);
    else
        g_byte_array_append(piece, token->data, token->len);
    drv_store_be32(piece->data, piece->len - 4);
    return TRUE;
}

static void wrapping_free(gpointer data)
{
    Wrapping *self = data;

    drv_sasl_free(self->sasl);
    g_clear_pointer(&self->plain, g_byte_array_unref);
    g_free(self);
}

void drv_sasl_protect(DrvSasl *self, DrvSocket *socket, const DrvSaslFraming *framing)
{
    if (self->level == DRV_QOP_AUTHENTICATION) {
        drv_sasl_free(self);
        return;
    }
    Wrapping *wrapping = g_new(Wrapping, 1);
    *wrapping = (Wrapping){.sasl = self, .framing = framing};
    drv_socket_set_layer(socket,
                         &(DrvSocketLayer){read_wrapped, has_bytes, seal, self->max_plain, wrapping_free, wrapping});
}
