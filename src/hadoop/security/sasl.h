/* hadoop/security/sasl.h: the client's side of a SASL mechanism, and the protection that it leaves on a connection. */
#pragma once
#include "base/socket.h"
#include "base/thread.h"
#include "codec/gather.h"
#include "hadoop/conf.h"

/* Levels of protection. A set of them is those that we accept; the strongest that the server offers is taken. */
typedef enum { DRV_QOP_AUTHENTICATION = 1, DRV_QOP_INTEGRITY = 2, DRV_QOP_PRIVACY = 4 } DrvQop;
#define DRV_QOP_ANY (DRV_QOP_AUTHENTICATION | DRV_QOP_INTEGRITY | DRV_QOP_PRIVACY)

/* From a list of the three words. 0 if the key is unset. */
gboolean drv_qop_read(DrvConf *conf, const char *key, DrvQop *levels, GError **error);

typedef struct DrvSasl DrvSasl; /* one thread may wrap while another unwraps */

/* Each appends to `out`. */
typedef struct {
    gboolean (*step)(DrvSasl *self, DrvInput challenge, GByteArray *out, GError **error);
    gboolean (*wrap)(DrvSasl *self, DrvInput plain, GByteArray *out, GError **error);
    gboolean (*unwrap)(DrvSasl *self, DrvInput token, GByteArray *out, GError **error);
    void (*free)(DrvSasl *self);
} DrvSaslOps;

struct DrvSasl {
    const DrvSaslOps *ops;
    DrvQop accepted;
    const char *setting; /* that says so, for messages */
    const char *cipher;  /* DIGEST-MD5 under privacy: the one to insist on, or NULL; once complete, the one in use */
    DrvMutex mutex;

    gboolean is_complete; /* the server has proved itself too */
    DrvQop level;
    gsize max_plain; /* for one wrap */
};

/* DIGEST-MD5. `user` and `password` are text. */
DrvSasl *drv_sasl_new_digest(const char *user, const char *password, const char *service, const char *host,
                             DrvQop accepted, const char *setting, GError **error);
void drv_sasl_free(DrvSasl *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvSasl, drv_sasl_free)

/* The answer to a challenge, which may be empty. */
GByteArray *drv_sasl_step(DrvSasl *self, DrvInput challenge, GError **error);
GByteArray *drv_sasl_unwrap(DrvSasl *self, DrvInput token, GError **error);

/* For mechanisms: the error for a server that offers only `offered`. */
gboolean drv_sasl_fail_mismatch(const DrvSasl *self, DrvQop offered, GError **error);

/* What a protocol puts around a wrapped token, inside a frame that starts with its length. NULL: nothing. */
typedef struct {
    void (*seal)(DrvInput token, GByteArray *frame);
    GByteArray *(*open)(DrvInput frame, GError **error);
} DrvSaslFraming;

/* From now on, all on the socket is wrapped if the level asks for that. Takes `self`. */
void drv_sasl_protect(DrvSasl *self, DrvSocket *socket, const DrvSaslFraming *framing);
