#include "storage/hdfs/datanode/sasl_handshake.h"

#include "base/text.h"
#include "hadoop/ipc.pb-c.h"
#include "hadoop/security/cipher.h"

#define SETTING "dfs.data.transfer.protection"
#define SUITE_AES 2
#define PRIVILEGED_PORTS 1024
enum { STATUS_SUCCESS, STATUS_UNKNOWN_KEY };

struct DrvHandshake {
    DrvNameNode *namenode;
    DrvQop levels;
    atomic_bool encrypts, has_logged_cipher;

    DrvMutex mutex;
    Hdfs__GetDataEncryptionKeyResponse *key; /* the cluster's, while it is good */
};

DrvHandshake *drv_handshake_new(DrvNameNode *namenode, DrvConf *conf, GError **error)
{
    g_autofree DrvHandshake *self = DRV_NEW(DrvHandshake, .namenode = namenode);

    return drv_qop_read(conf, SETTING, &self->levels, error) ? g_steal_pointer(&self) : NULL;
}

void drv_handshake_free(DrvHandshake *self)
{
    drv_message_free(self->key);
    g_free(self);
}

void drv_handshake_expect_encryption(DrvHandshake *self)
{
    self->encrypts = TRUE;
}

/* A port that only root can open is proof enough. */
gboolean drv_handshake_is_needed(const DrvHandshake *self, guint port)
{
    return self->encrypts || (self->levels && drv_namenode_is_secure(self->namenode) && port >= PRIVILEGED_PORTS);
}

static char *base64_of(ProtobufCBinaryData bytes)
{
    return g_base64_encode(bytes.data, bytes.len);
}

static DrvSasl *start_with_key(DrvHandshake *self, GError **error)
{
    Hdfs__EmptyMessage call = HDFS__EMPTY_MESSAGE__INIT;

    DRV_GUARD(&self->mutex);
    if (self->key && (!self->key->data_encryption_key ||
                      self->key->data_encryption_key->expiry_date < (guint64)g_get_real_time() / DRV_MS))
        g_clear_pointer(&self->key, drv_message_free);
    self->key = self->key
                    ?: drv_namenode_call(self->namenode, "getDataEncryptionKey", &call,
                                         &hdfs__get_data_encryption_key_response__descriptor, error);
    const Hdfs__DataEncryptionKey *key = self->key ? self->key->data_encryption_key : NULL;
    if (!key) {
        if (self->key)
            drv_error_set(error, DRV_ERROR_FAILED, "the NameNode has no key for encrypted transfers");
        return NULL;
    }
    g_autofree char *nonce = base64_of(key->nonce), *password = base64_of(key->encryption_key);
    g_autofree char *user = g_strdup_printf("%d %s %s", (gint32)key->key_id, key->block_pool_id, nonce);
    DrvSasl *sasl = drv_sasl_new_digest(user, password, "hdfs", "0", DRV_QOP_PRIVACY, SETTING, error);
    /* dfs.encrypt.data.transfer.algorithm is the client's to obey: a DataNode offers every cipher. */
    if (sasl && key->encryption_algorithm && *key->encryption_algorithm)
        sasl->cipher = drv_text_intern(key->encryption_algorithm);
    return sasl;
}

static DrvSasl *start_with_token(const DrvHandshake *self, ProtobufCBinaryData bytes, GError **error)
{
    DRV_AUTO_MESSAGE Ipc__Token *token = drv_message_unpack(&ipc__token__descriptor, bytes.data, bytes.len, error);
    g_autofree char *user = token ? base64_of(token->identifier) : NULL,
                    *password = token ? base64_of(token->password) : NULL;

    return token ? drv_sasl_new_digest(user, password, "hdfs", "0", self->levels, SETTING, error) : NULL;
}

/* A refusal may pass with a new token or key. Its text could hold the old one's identifier, and is left out. */
static Hdfs__DataTransferEncryptorMessage *exchange(DrvHandshake *self, DrvSocket *socket, GByteArray *out,
                                                    const Hdfs__DataTransferEncryptorMessage *message, GError **error)
{
    drv_message_append(out, message);
    DRV_AUTO_MESSAGE Hdfs__DataTransferEncryptorMessage *reply =
        drv_socket_write(socket, out->data, out->len, error)
            ? drv_message_read(&hdfs__data_transfer_encryptor_message__descriptor, socket, error)
            : NULL;
    if (!reply || reply->status == STATUS_SUCCESS)
        return g_steal_pointer(&reply);
    DRV_GUARD(&self->mutex);
    if (reply->status == STATUS_UNKNOWN_KEY)
        g_clear_pointer(&self->key, drv_message_free);
    return drv_fail_null(error, DRV_ERROR_TRANSIENT, "%s refused the handshake", drv_socket_peer(socket));
}

static DrvCipher *cipher_of(DrvSasl *sasl, ProtobufCBinaryData wrapped, ProtobufCBinaryData start, GError **error)
{
    g_autoptr(GByteArray) key = drv_sasl_unwrap(sasl, DRV_INPUT_OF(wrapped), error);

    return key ? drv_cipher_new((DrvInput){key->data, key->len}, DRV_INPUT_OF(start), 0, error) : NULL;
}

/* "In" and "out" are as the DataNode sees them. */
static gboolean use_aes(DrvSasl *sasl, DrvSocket *socket, const Hdfs__CipherOption *chosen, GError **error)
{
    g_autoptr(DrvCipher) sending = cipher_of(sasl, chosen->in_key, chosen->in_iv, error);
    DrvCipher *receiving = sending ? cipher_of(sasl, chosen->out_key, chosen->out_iv, error) : NULL;

    if (receiving)
        drv_cipher_protect(socket, g_steal_pointer(&sending), receiving);
    return receiving != NULL;
}

/* AES is always offered under privacy: it is stronger and faster than what SASL has, and a DataNode may decline it. */
gboolean drv_handshake_run(DrvHandshake *self, DrvSocket *socket, ProtobufCBinaryData token, GError **error)
{
    g_autoptr(DrvSasl) sasl = self->encrypts ? start_with_key(self, error) : start_with_token(self, token, error);
    g_autoptr(GByteArray) out = g_byte_array_append(g_byte_array_new(), (const guint8 *)"\xde\xad\xbe\xef", 4);
    Hdfs__DataTransferEncryptorMessage message = {DRV_MESSAGE(hdfs__data_transfer_encryptor_message),
                                                  .has_payload = TRUE};

    DRV_AUTO_MESSAGE Hdfs__DataTransferEncryptorMessage *challenge =
        sasl ? exchange(self, socket, out, &message, error) : NULL;
    g_autoptr(GByteArray) answer = challenge ? drv_sasl_step(sasl, DRV_INPUT_OF(challenge->payload), error) : NULL;
    if (!answer)
        return FALSE;
    Hdfs__CipherOption aes = {DRV_MESSAGE(hdfs__cipher_option), .suite = SUITE_AES};
    message.payload = (ProtobufCBinaryData){answer->len, answer->data};
    message.cipher_option = (Hdfs__CipherOption *[]){&aes};
    message.n_cipher_option = sasl->level == DRV_QOP_PRIVACY;
    DRV_AUTO_MESSAGE Hdfs__DataTransferEncryptorMessage *proof =
        exchange(self, socket, g_byte_array_set_size(out, 0), &message, error);
    g_autoptr(GByteArray) nothing = proof ? drv_sasl_step(sasl, DRV_INPUT_OF(proof->payload), error) : NULL;
    if (!nothing || !sasl->is_complete)
        return nothing && drv_fail(error, DRV_ERROR_TRANSIENT, "%s did not prove who it is", drv_socket_peer(socket));
    gboolean uses_aes = message.n_cipher_option > 0 && proof->n_cipher_option > 0;
    if (sasl->cipher && !atomic_exchange(&self->has_logged_cipher, TRUE))
        drv_debug("DataNode connections use DIGEST-MD5 with %s%s", sasl->cipher, uses_aes ? ", and then AES" : "");
    if (uses_aes)
        return use_aes(sasl, socket, proof->cipher_option[0], error);
    drv_sasl_protect(g_steal_pointer(&sasl), socket, NULL);
    return TRUE;
}
