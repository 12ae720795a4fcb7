#include "tests/fuzz/live.h"

static struct world *world;
static unsigned served;

/* Secrets go on the heap here: the leak checker cannot follow pointers through libsodium's pages.
 * The names are the linker's. NOLINTBEGIN(bugprone-reserved-identifier) */
__typeof__(mem_new_secret) __wrap_mem_new_secret;
__typeof__(mem_free_secret) __wrap_mem_free_secret;

void *__wrap_mem_new_secret(size_t count, size_t size)
{
    void *memory;
    fuzz_require(posix_memalign(&memory, 64, MAX(count * size, 1)) == 0);
    return memset(memory, 0, count * size);
}

void __wrap_mem_free_secret(void *secret)
{
    free(secret);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void never_wake(struct client_io *io)
{
    (void)io;
}

struct world *live_begin(struct world_hooks hooks)
{
    if (world)
        world_free(world);
    struct world_options options = world_defaults();
    options.channel.pipeline = 2;
    options.control.spares = 1;
    world = world_new(1, &options);
    world->hooks = hooks;
    for (size_t i = 0; i < world->node_count; i++) {
        world->nodes[i].dishonest = true;
        world->nodes[i].client_io.wake_endpoint = never_wake;
    }
    world_start_all(world);
    world_run_until(world, world_steady, PATIENCE, "the first epoch");
    served = 0;
    return world;
}

bool live_worn(unsigned most)
{
    return ++served > most;
}
