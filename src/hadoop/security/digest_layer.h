/* hadoop/security/digest_layer.h: the integrity and privacy that DIGEST-MD5 leaves on a connection (RFC 2831, 2.3-4).
 */
#pragma once
#include "checksum/digest.h"
#include "codec/gather.h"

typedef enum { DRV_DIGEST_NO_CIPHER, DRV_DIGEST_RC4, DRV_DIGEST_3DES, DRV_DIGEST_DES } DrvDigestCipher;

#define DRV_DIGEST_OVERHEAD 26 /* the most that wrapping adds to a message, as Java counts it */

typedef struct DrvDigestLayer DrvDigestLayer; /* one direction; one thread at a time */

/* `session_key` is H(A1). */
DrvDigestLayer *drv_digest_layer_new(const DrvDigestValue *session_key, DrvDigestCipher cipher, gboolean is_sending,
                                     GError **error);
void drv_digest_layer_free(DrvDigestLayer *self);

/* Each appends to `out`. After a failure, the layer can only be freed. */
gboolean drv_digest_layer_wrap(DrvDigestLayer *self, DrvInput plain, GByteArray *out, GError **error);
gboolean drv_digest_layer_unwrap(DrvDigestLayer *self, DrvInput token, GByteArray *out, GError **error);
