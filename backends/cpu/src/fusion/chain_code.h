#pragma once
namespace retape::cpu_backend { struct ChainCode {}; }
