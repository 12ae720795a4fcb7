/* Memory for keys takes four mappings a block, for its guard pages. A thousand clients in one
 * process would pass the kernel's limit on mappings within a few epochs, so these take the heap's.
 */
#include <string.h>

#include "proto/base/mem.h"
#include "tests/parties/wrap.h"

WRAP(mem_new_secret);
WRAP(mem_free_secret);

void *wrap_mem_new_secret(size_t count, size_t size)
{
    size_t total = ROUND_UP(MAX(count * size, 1), CACHE_LINE);
    void *memory = aligned_alloc(CACHE_LINE, total);
    if (!memory)
        abort();
    return memset(memory, 0, total);
}

void wrap_mem_free_secret(void *secret)
{
    free(secret);
}
