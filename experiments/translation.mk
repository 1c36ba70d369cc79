## translation: the layout that a mixed profile gives, through stock perf2bolt and through lbrmap

MOVED ?= write

.PHONY: translation
translation: $(OUT)/sqlite | tools
	@BOLT_LAYOUT='$(BOLT_LAYOUT)' translation-demo $< $(OUT)/translation $(MOVED)
