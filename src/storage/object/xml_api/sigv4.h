/* storage/object/xml_api/sigv4.h: Amazon's fourth signature version, and those made after it. Payloads are unsigned:
 * their checksums are among the signed headers. */
#pragma once
#include "storage/object/auth/credentials.h"

typedef struct {
    const char *algorithm, *seed, *service, *terminator;
    const char *prefix;       /* of the store's own headers, which are all signed, as is Content-MD5 */
    const char *other_header; /* that is signed too */
    gboolean lists_headers;   /* the signed ones are named in the request, and their runs of spaces count as one */
} DrvSigV4;

typedef struct {
    const char *method, *host;
    const char *path, *query; /* encoded */
    const char *payload;      /* its SHA-256 in hexadecimal, for a service that insists; or NULL */
} DrvSignedRequest;

/* Encodes and sorts names and values (see drv_pairs_new()). `after_bare_name` follows a name whose value is empty. */
char *drv_sigv4_query(const GPtrArray *pairs, const char *after_bare_name);

/* Adds the host, the date and the signature to `headers`, whose names are in lower case. */
void drv_sigv4_sign(const DrvSigV4 *scheme, const DrvSignedRequest *request, const DrvSigner *signer,
                    GPtrArray *headers);
