/* hadoop/security/cipher.h: AES in counter mode, as Hadoop uses it on the wire and in encryption zones. */
#pragma once
#include "base/socket.h"
#include "codec/gather.h"

typedef struct DrvCipher DrvCipher; /* one thread at a time */

/* The stream from byte `offset` on. DRV_ERROR_MALFORMED for a key or a start value of the wrong length. */
DrvCipher *drv_cipher_new(DrvInput key, DrvInput start, guint64 offset, GError **error);
void drv_cipher_free(DrvCipher *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvCipher, drv_cipher_free)

/* Encrypts or decrypts the next bytes. `to` may be `from`. */
void drv_cipher_apply(DrvCipher *self, const guint8 *from, guint8 *to, gsize length);

/* From now on, all on the socket goes through these two, which it takes. */
void drv_cipher_protect(DrvSocket *socket, DrvCipher *sending, DrvCipher *receiving);
