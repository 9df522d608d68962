/* storage/object/profile.h: the profile that AWS_PROFILE names, from ~/.aws/config and ~/.aws/credentials. */
#pragma once
#include <glib.h>

/* Lower-case key -> value. Without the files it is empty, unless AWS_PROFILE asked for a profile. */
GHashTable *drv_aws_profile_load(GError **error);

/* Adds the keys of one profile in `text`. TRUE if it is there. */
gboolean drv_aws_profile_parse(const char *text, const char *profile, GHashTable *values);

/* An environment variable, trimmed, or NULL if it is unset or blank. It lives as long as the process. */
const char *drv_aws_variable(const char *name);
