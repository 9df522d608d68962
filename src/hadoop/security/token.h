/* hadoop/security/token.h: delegation tokens, and the files that jobs get them in. No message shows one. */
#pragma once
#include "codec/gather.h"

typedef struct {
    GBytes *identifier, *password;
    char *kind, *service;
} DrvToken;

DrvToken *drv_token_new(DrvInput identifier, DrvInput password, const char *kind, const char *service);
DrvToken *drv_token_copy(const DrvToken *self);
void drv_token_free(DrvToken *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvToken, drv_token_free)

/* The user whom it stands for, or NULL. */
char *drv_token_owner(const DrvToken *self);

/* Whether it names a renewer. */
gboolean drv_token_is_renewable(const DrvToken *self);

/* The form for HTTP. The second gives NULL for anything else. */
char *drv_token_to_text(const DrvToken *self);
DrvToken *drv_token_from_text(const char *text);

/* An array of DrvToken. */
GPtrArray *drv_tokens_new(void);

/* Adds those of a file in either of Hadoop's formats. */
gboolean drv_tokens_parse(GPtrArray *tokens, DrvInput file, GError **error);
gboolean drv_tokens_load(GPtrArray *tokens, const char *path, GError **error);

/* Such a file's bytes, with one secret if `alias` is not NULL; and that secret again, or NULL. */
GByteArray *drv_tokens_pack(const GPtrArray *tokens, const char *alias, const char *secret);
GBytes *drv_tokens_find_secret(DrvInput file, const char *alias);

/* Replaces the file in one step. Only its owner can read it. */
gboolean drv_tokens_save(const GPtrArray *tokens, const char *path, GError **error);

/* The first of that kind for any of `services`, or NULL. */
const DrvToken *drv_tokens_find(const GPtrArray *tokens, const char *kind, const char *const *services);
