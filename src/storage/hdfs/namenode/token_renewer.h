/* storage/hdfs/namenode/token_renewer.h: keeps a cluster's delegation tokens alive for as long as its store is open. */
#pragma once
#include "hadoop/security/token.h"
#include "storage/storage.h"

typedef struct DrvTokenRenewer DrvTokenRenewer; /* may be shared between threads */

/* `storage` is the hdfs:// store, which must outlive the result. The thread starts with the first token. */
DrvTokenRenewer *drv_token_renewer_new(DrvStorage *storage);

/* Cancels the tokens that this process has fetched. */
void drv_token_renewer_free(DrvTokenRenewer *self);

typedef enum {
    DRV_TOKEN_FETCHED, /* by this process, with itself as the renewer */
    DRV_TOKEN_GIVEN,   /* the NameNode's token that the store logs in with; the store's token for the KMS follows it */
} DrvTokenOrigin;

/* Copies `token`. */
gboolean drv_token_renewer_add(DrvTokenRenewer *self, const DrvToken *token, DrvTokenOrigin origin, GError **error);
