#pragma once

// Every distribution, and the KL divergence between them.

#include "retape/distributions/bernoulli.h"
#include "retape/distributions/categorical.h"
#include "retape/distributions/kl.h"
#include "retape/distributions/multivariate_normal.h"
#include "retape/distributions/normal.h"
#include "retape/distributions/uniform.h"
