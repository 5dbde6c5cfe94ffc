"""The evaluation steps that several kinds of question share."""
