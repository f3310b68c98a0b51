/* Stream capture. Each check fails as the real driver does, and ruins the captures it would. */
#pragma once

#include "streams.h"

struct capture {
    struct capture *next;
    unsigned long long id;
    CUgraph graph;
    CUstreamCaptureMode mode;
    const void *thread;
    bool ruined;
    CUstream streams[64]; /* the first one began it */
    size_t stream_count;
};

CUresult capture_begin(CUstream stream, CUgraph graph, CUstreamCaptureMode mode);
CUresult capture_end(CUstream stream, CUgraph *graph);
CUresult capture_join(CUstream stream, CUevent event);
CUresult capture_status(CUstream stream, CUstreamCaptureStatus *status);
void capture_forget_stream(void *stream);

CUresult capture_check_unsafe_call(void);
CUresult capture_check_use(CUstream stream);
CUresult capture_check_stream_wait(CUstream stream);
CUresult capture_check_event_wait(CUevent event);
CUresult capture_check_context_wait(CUcontext context);
