title: "Paper A, Figure 7: do Grounding DINO's regions help?"
model:
  - llava:liuhaotian/llava-v1.5-7b,name=LLaVA-1.5-7b
  - llava:deepcs233/VisCoT-7b-224,name=VisCoT-7b-224
data:
  - cub:root=visual-cot,instruction=[],max_new_tokens=128
  - sroie:root=visual-cot,instruction=[],max_new_tokens=128
  - docvqa:root=visual-cot,instruction=[],max_new_tokens=128
  - textcaps:root=visual-cot,instruction=[],max_new_tokens=128
severity: pixels
perturb: [common8:5, encoder_bim:5, encoder_fgsm:5, encoder_pgd:5, encoder_cw:5]
strategy: [direct, visual_cot, grounded_cot]
required:
  metric: >-
    Paper A has GPT-4o judge each answer, and eyechart calls no judge that you have not named.
    Add --metric "judge:model=openai:gpt-4o", another judge, or a rule such as --metric match.
tables:
  - name: figure-7
    title: Score of Visual CoT with and without a detector's regions
    rows: [data, model, strategy]
    columns: family
