/* Multi-scalar multiplication: sum = Σ scalars[i] × points[i], much faster than term by term. */
#pragma once

#include "proto/crypto/curve.h"

/* Pippenger's method takes over from Straus's at this many terms. */
#define MSM_PIPPENGER_MIN 300

/* Its time and its memory accesses depend on `count` alone. */
void msm_secret(point_t *sum, const scalar_t *scalars, const point_t *points, size_t count);
/* Faster, and gives the scalars away. */
void msm_public(point_t *sum, const scalar_t *scalars, const point_t *points, size_t count);
