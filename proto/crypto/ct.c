#include "proto/crypto/ct.h"

bool ct_public(bool outcome)
{
    return outcome;
}
