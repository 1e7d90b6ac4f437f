"""The refinement loop and the teacher's beam search."""
