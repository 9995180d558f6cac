//go:build !purego

#include "textflag.h"

// func prefetch(values [][]byte)
TEXT ·prefetch(SB), NOSPLIT, $0-24
	MOVQ  values_base+0(FP), SI
	MOVQ  values_len+8(FP), CX
	TESTQ CX, CX
	JZ    done

next:
	MOVQ       0(SI), AX
	MOVQ       8(SI), BX
	PREFETCHT0 (AX)
	PREFETCHT0 -1(AX)(BX*1)
	SHRQ       $1, BX
	PREFETCHT0 (AX)(BX*1)
	ADDQ       $24, SI
	DECQ       CX
	JNZ        next

done:
	RET

// func prefetchAll(memory []byte)
TEXT ·prefetchAll(SB), NOSPLIT, $0-24
	MOVQ memory_base+0(FP), SI
	MOVQ memory_len+8(FP), CX

next:
	PREFETCHT1 (SI)
	ADDQ       $64, SI
	SUBQ       $64, CX
	JG         next
	RET
