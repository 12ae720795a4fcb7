/* Prints the samples as one JSON object, for the tests that are written in Python. With them go
 * the tables of settings, as the name and default of each. */
#include <jansson.h>
#include <stdio.h>

#include "common/config/settings.h"
#include "common/files/base64.h"
#include "common/files/directory_source.h"
#include "tests/samples/samples.h"

static void list_settings(json_t *list, const struct schema *schema)
{
    for (size_t i = 0; i < schema->setting_count; i++) {
        const struct setting *setting = &schema->settings[i];
        json_array_append_new(list, json_pack("[s, s?]", setting->name, setting->fallback));
    }
}

static json_t *expired_directory(void)
{
    struct identity authority = sample_identity(SAMPLE_AUTHORITY);
    struct directory_node node = sample_node(0);
    struct directory draft = {.serial = 1, .expires_s = 1, .count = 1, .nodes = &node};
    struct directory *directory = directory_sign(&draft, &authority, NULL);
    char *encoded = base64_encode(directory->bytes.data, directory->bytes.len);
    json_t *text = json_string(encoded);
    free(encoded);
    directory_release(directory);
    return text;
}

int main(void)
{
    if (!crypto_init(NULL))
        return EXIT_FAILURE;
    json_t *settings = json_array();
    list_settings(settings, &config_schema);
    list_settings(settings, &roster_source_schema);
    list_settings(settings, &directory_head_schema);
    list_settings(settings, &directory_node_schema);

    char texts[5][SAMPLE_TEXT_SIZE];
    struct blob transcript = sample_transcript();
    char *encoded = base64_encode(transcript.data, transcript.len);
    json_t *all = json_pack("{s:o, s:s, s:s, s:s, s:s, s:s, s:s}", "settings", settings,
                            "transcript", encoded, "authority", sample_expand(texts[0], "<0>"),
                            "source", sample_expand(texts[1], sample_roster_source), "client",
                            sample_expand(texts[2], sample_client_config), "guard",
                            sample_expand(texts[3], sample_guard_config), "relay",
                            sample_expand(texts[4], sample_relay_config));
    json_object_set_new(all, "expired_directory", expired_directory());
    int failed = json_dumpf(all, stdout, 0);
    json_decref(all);
    free(encoded);
    blob_clear(&transcript);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
