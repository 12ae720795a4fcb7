#include "proto/wire/grant.h"

static const uint32_t class_sizes[REQUEST_CLASSES] = {
    0, 64, 128, 256, 384, 512, 768, 1024, 1536, 3072, 4608, 7680, 12288, 20480, 32768, 1 << 30,
};

bool grant_list_add(struct grant_list *list, size_t slot, size_t size)
{
    if (size < GRANT_MIN || size % GRANT_STEP || size > ROUND_DATA_MAX - list->total)
        return false;
    list->grants[list->count++] = (struct grant){(uint16_t)slot, (uint16_t)size};
    list->total += size;
    return true;
}

size_t grant_class_size(unsigned size_class)
{
    return class_sizes[size_class];
}

unsigned grant_class_for(size_t size)
{
    unsigned size_class = 0;
    for (unsigned i = 0; i < REQUEST_CLASSES - 1; i++)
        size_class += (unsigned)(((uint64_t)class_sizes[i] - size) >> 63);
    return size_class;
}

void grant_nonce(uint8_t nonce[AES_NONCE_SIZE], uint64_t offset)
{
    memset(nonce, 0, AES_NONCE_SIZE - 8);
    bytes_store(nonce + AES_NONCE_SIZE - 8, 8, offset);
}
