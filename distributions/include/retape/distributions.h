#pragma once

// Every distribution, and the KL divergence between them.

#include "retape/distributions/bernoulli.h"
#include "retape/distributions/beta.h"
#include "retape/distributions/categorical.h"
#include "retape/distributions/dirichlet.h"
#include "retape/distributions/exponential.h"
#include "retape/distributions/gamma.h"
#include "retape/distributions/independent.h"
#include "retape/distributions/kl.h"
#include "retape/distributions/laplace.h"
#include "retape/distributions/log_normal.h"
#include "retape/distributions/mixture_same_family.h"
#include "retape/distributions/multivariate_normal.h"
#include "retape/distributions/normal.h"
#include "retape/distributions/one_hot_categorical.h"
#include "retape/distributions/poisson.h"
#include "retape/distributions/student_t.h"
#include "retape/distributions/transformed_distribution.h"
#include "retape/distributions/transforms.h"
#include "retape/distributions/uniform.h"
