/* A key file holds the seed and then the public key. So damage is noticed, and the file's text
 * cannot pass for a public key. */
#include "common/files/key_file.h"

#include <sodium.h>
#include <string.h>

#include "common/files/armour.h"
#include "common/files/base64.h"

bool key_file_read(const char *path, struct identity *identity, struct error *err)
{
    struct blob secret;
    unsigned line;
    if (!armour_read(&armour_secret_key, path, &secret, &line, err))
        return false;
    bool ok = secret.len == sizeof identity->secret;
    if (ok) {
        identity_from_seed(identity, secret.data);
        ok = sodium_memcmp(identity->secret, secret.data, secret.len) == 0;
    }
    blob_clear(&secret);
    if (ok)
        return true;
    mem_wipe(identity, sizeof *identity);
    return error_set(err, "%s:%u: the secret key is damaged", path, line);
}

bool key_file_create(const char *path, uint8_t public_key[KEY_SIZE], struct error *err)
{
    struct {
        uint8_t seed[KEY_SIZE];
        struct identity identity;
    } *fresh = mem_new_secret(1, sizeof *fresh);
    randombytes_buf(fresh->seed, sizeof fresh->seed);
    identity_from_seed(&fresh->identity, fresh->seed);
    memcpy(public_key, fresh->identity.key, KEY_SIZE);
    bool ok = armour_write(&armour_secret_key, path, fresh->identity.secret,
                           sizeof fresh->identity.secret, err);
    mem_free_secret(fresh);
    return ok;
}

/* The text stays out of the errors: it may be a secret, pasted by mistake. */
bool key_parse(uint8_t key[KEY_SIZE], const char *text, struct error *err)
{
    struct blob bytes = {0};
    bool ok = base64_decode(&bytes, text, strlen(text), NULL) && bytes.len == KEY_SIZE;
    if (!ok)
        error_format(err,
                     "not a public key: that is %d characters of base64, ending in =, as "
                     "`tutti pubkey` prints it",
                     KEY_TEXT_SIZE - 1);
    else if (!identity_key_valid(bytes.data))
        ok = error_set(err, "not a valid public key: it may be mistyped");
    else
        memcpy(key, bytes.data, KEY_SIZE);
    blob_clear(&bytes);
    return ok;
}

const char *key_format(char out[KEY_TEXT_SIZE], const uint8_t key[KEY_SIZE])
{
    return sodium_bin2base64(out, KEY_TEXT_SIZE, key, KEY_SIZE, sodium_base64_VARIANT_ORIGINAL);
}
