/* A request to the admin socket. One that parses has our version, and a command. */
#pragma once

#include <jansson.h>

#include "proto/wire/roster.h"

#define ADMIN_VERSION 1
/* The largest roster in base64, with room to spare. */
#define ADMIN_REQUEST_MAX (ROSTER_SIZE_MAX * 3 / 2)

/* `line` is without its end. Returns a new reference. */
json_t *admin_request_parse(const uint8_t *line, size_t len, struct error *err);
const char *admin_request_command(const json_t *request);
