/* The controller that made a pod. Only the API server knows it for sure, so it is told from the
 * endings that Kubernetes' own controllers give their pods' names. */
#pragma once

/* "cart" for "cart-7d9c5b6f4-x2x9z". A name with no known ending is its own. For g_free(). */
char *workload_of_pod(const char *pod);

/* The kubelet ends a static pod's name with its node's, which is usually the host's. */
char *workload_of_static_pod(const char *pod, const char *host);
