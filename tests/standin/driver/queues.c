#include "queues.h"

void queues_open(CUcontext context) {
    const char *value = getenv("CUDA_DEVICE_MAX_CONNECTIONS");
    long count = value ? strtol(value, NULL, 10) : 8;
    context->queue_count = count < 1 ? 1 : count > MOST_QUEUES ? MOST_QUEUES : (size_t)count;
    memset(context->queues, 0, sizeof context->queues);
}

static struct queue *choose(CUcontext context, int64_t now) {
    struct queue *queue = context->queues;
    do {
        if (!queue->stream || queue->stream->busy_until <= now)
            return queue;
    } while (++queue < context->queues + context->queue_count);
    return &context->queues[context->queues_shared++ % context->queue_count];
}

int64_t queue_admit(CUstream stream, int64_t ready) {
    int64_t now = now_ns();
    if (!stream->queue || stream->busy_until <= now)
        stream->queue = choose(stream->context, now);
    if (!stream->queue->stream || stream->queue->stream->busy_until <= now)
        stream->queue->stream = stream;
    return stream->queue->held_until = later(later(now, ready), stream->queue->held_until);
}

void queues_forget(CUstream stream) {
    for (size_t i = 0; i < stream->context->queue_count; i++)
        if (stream->context->queues[i].stream == stream)
            stream->context->queues[i].stream = NULL;
}
